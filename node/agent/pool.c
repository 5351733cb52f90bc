#include "agent/pool.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "relay/guest_call.h"

#define MAX_KINDS 8
/* A refill waits this long after a take, so as not to slow that sandbox's first command. */
#define COURTESY_MS 150
#define REVIEW_MS 5000
#define RETRY_MS 30000
#define WARM_UP_TIMEOUT_MS 20000

/* Machines that are alike. */
struct kind {
    char artifact_id[ARTIFACT_ID_SIZE]; /* empty: the slot is free */
    char runtime[32];
    struct resources resources;
    bool is_offline;

    int64_t asked_ms, fill_after;
    struct instance **ready;
    size_t count;
};

struct pool {
    const struct pool_settings *settings;
    struct instance_host *host;
    struct workers *starts;
    pthread_t keeper;
    int cancel_fd;

    pthread_mutex_t lock; /* guards the rest. */
    pthread_cond_t changed;
    struct kind kinds[MAX_KINDS];
    struct kind *filling; /* keeps its slot meanwhile */
    bool is_stopping;
};

static bool is_of_kind(const struct instance_spec *spec, const struct kind *kind)
{
    const struct resources *a = &spec->resources, *b = &kind->resources;
    return text_equal(spec->artifact_id, kind->artifact_id) &&
           text_equal(spec->runtime, kind->runtime) && spec->egress.off == kind->is_offline &&
           a->cpu_count == b->cpu_count && a->memory_mib == b->memory_mib &&
           a->disk_mib == b->disk_mib && a->max_processes == b->max_processes;
}

/* NULL if it is new and every slot is taken. */
static struct kind *kind_of(struct pool *pool, const struct instance_spec *spec)
{
    struct kind *vacant = NULL;
    for (struct kind *kind = pool->kinds; kind < pool->kinds + MAX_KINDS; kind++) {
        if (is_of_kind(spec, kind))
            return kind;
        vacant = *kind->artifact_id ? vacant : kind;
    }
    if (!vacant)
        return NULL;
    *vacant = (struct kind){ .resources = spec->resources,
                             .is_offline = spec->egress.off,
                             .ready = vacant->ready };
    text_copy(vacant->artifact_id, sizeof vacant->artifact_id, spec->artifact_id);
    text_copy(vacant->runtime, sizeof vacant->runtime, spec->runtime);
    return vacant;
}

/* ---- Taking ---- */

/* The kind that has been asked for least lately is let go, so that there is a slot next time. */
static void make_way(struct pool *pool)
{
    struct kind *oldest = pool->kinds;
    for (struct kind *kind = pool->kinds; kind < pool->kinds + MAX_KINDS; kind++)
        oldest = kind->asked_ms < oldest->asked_ms ? kind : oldest;
    oldest->asked_ms = INT64_MIN;
}

static struct instance *take_any(struct pool *pool, const struct instance_spec *spec)
{
    WITH_LOCK(&pool->lock);
    pthread_cond_signal(&pool->changed);
    struct kind *kind = kind_of(pool, spec);
    if (!kind) {
        make_way(pool);
        return NULL;
    }
    kind->asked_ms = clock_steady_ms();
    if (deadline_left_ms(kind->fill_after) == 0)
        kind->fill_after = deadline_in(COURTESY_MS);
    return kind->count ? kind->ready[--kind->count] : NULL;
}

struct instance *pool_take(struct pool *pool, const struct instance_spec *spec)
{
    if (pool->settings->size == 0)
        return NULL;
    for (struct instance *instance; (instance = take_any(pool, spec)); instance_destroy(instance)) {
        char detail[1];
        instance_rouse(instance);
        if (instance_death(instance, detail, sizeof detail) == INSTANCE_ALIVE)
            return instance;
    }
    return NULL;
}

size_t pool_count(struct pool *pool)
{
    WITH_LOCK(&pool->lock);
    size_t count = 0;
    for (const struct kind *kind = pool->kinds; kind < pool->kinds + MAX_KINDS; kind++)
        count += kind->count;
    return count;
}

/* One of the first kind that `all` or its idleness condemns. Frees the slots of empty idle ones. */
static struct instance *take_unwanted(struct pool *pool, bool all)
{
    WITH_LOCK(&pool->lock);
    for (struct kind *kind = pool->kinds; kind < pool->kinds + MAX_KINDS; kind++) {
        bool is_idle = kind->asked_ms < clock_steady_ms() - pool->settings->idle_ms;
        if (kind->count && (all || is_idle))
            return kind->ready[--kind->count];
        if (all)
            kind->fill_after = deadline_in(RETRY_MS);
        if (is_idle && kind != pool->filling)
            kind->artifact_id[0] = '\0';
    }
    return NULL;
}

static bool discard_unwanted(struct pool *pool, bool all)
{
    bool found = false;
    for (struct instance *instance; (instance = take_unwanted(pool, all)); found = true)
        instance_destroy(instance);
    return found;
}

bool pool_shed(struct pool *pool)
{
    return discard_unwanted(pool, true);
}

/* ---- Keeping it full ---- */

static bool is_short_of_memory(const struct pool *pool)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, "/proc/meminfo", 64 * KIB, &text, &(struct error){ 0 }) < 0)
        return false;
    const char *total = strstr(buffer_text(&text), "MemTotal:");
    const char *available = strstr(buffer_text(&text), "MemAvailable:");
    return total && available &&
           100 * strtoll(strchr(available, ':') + 1, NULL, 10) <
               pool->settings->spare_memory_percent * strtoll(strchr(total, ':') + 1, NULL, 10);
}

/* Waits until a kind is due a machine, or it is time to look around. NULL in the second case. */
static struct kind *await_need(struct pool *pool)
{
    WITH_LOCK(&pool->lock);
    pool->filling = NULL;
    struct kind *neediest = NULL;
    int64_t wake_at = NO_DEADLINE;
    for (struct kind *kind = pool->kinds; kind < pool->kinds + MAX_KINDS; kind++) {
        if (!*kind->artifact_id)
            continue;
        bool has_room = kind->count < (size_t)pool->settings->size;
        wake_at = MIN(wake_at, has_room ? kind->fill_after : deadline_in(REVIEW_MS));
        if (has_room && deadline_left_ms(kind->fill_after) == 0 &&
            (!neediest || kind->count < neediest->count))
            neediest = kind;
    }
    if (neediest && !workers_are_busy(pool->starts))
        return pool->filling = neediest;
    if (!pool->is_stopping)
        deadline_wait(&pool->changed, &pool->lock, neediest ? deadline_in(COURTESY_MS) : wake_at);
    return NULL;
}

/*
 * The first command is the slowest: code is yet to be paged in, or translated by the emulator.
 * An image without these programs only stays cold.
 */
static void warm_up(struct instance *instance, int cancel_fd)
{
    static const char *const argv[] = { "/bin/bash", "-l", "-c", "exec python3 -B -c pass", NULL };
    auto_buffer struct buffer output = { 0 };
    guest_run(instance, argv, WARM_UP_TIMEOUT_MS, cancel_fd, &output, &(struct error){ 0 });
}

static struct instance *make_ready(struct pool *pool, const struct kind *kind, struct error *err)
{
    const struct instance_spec spec = {
        .artifact_id = kind->artifact_id,
        .runtime = kind->runtime,
        .resources = kind->resources,
        .egress.off = kind->is_offline,
    };
    struct instance *instance = instance_start(pool->host, &spec, pool->cancel_fd, err);
    if (instance && guest_prepare(instance, true, pool->cancel_fd, err) == 0) {
        warm_up(instance, pool->cancel_fd);
        instance_doze(instance, instance_use_count(instance));
        return instance;
    }
    instance_destroy(instance);
    return NULL;
}

static void fill(struct pool *pool, struct kind *kind)
{
    struct error err;
    struct instance *instance = make_ready(pool, kind, &err);
    if (!instance && err.code != ERR_CANCELLED)
        log_info("the warm pool of %s stays short: %s", kind->artifact_id, err.message);

    WITH_LOCK(&pool->lock);
    pool->filling = NULL;
    if (instance)
        kind->ready[kind->count++] = instance;
    else
        kind->fill_after = deadline_in(RETRY_MS);
}

static bool is_stopping(struct pool *pool)
{
    WITH_LOCK(&pool->lock);
    return pool->is_stopping;
}

static void *keep(void *argument)
{
    struct pool *pool = argument;
    for (bool was_short = false; !is_stopping(pool);) {
        struct kind *kind = await_need(pool);
        bool is_short = is_short_of_memory(pool);
        if (is_short && !was_short)
            log_info("the warm pool is given up while memory is short");
        was_short = is_short;
        if (kind && !is_short)
            fill(pool, kind);
        discard_unwanted(pool, is_short);
    }
    return NULL;
}

/* ---- Opening and closing ---- */

struct pool *pool_new(const struct pool_settings *settings, struct instance_host *host,
                      struct workers *starts)
{
    struct pool *pool = xmalloc(sizeof *pool);
    /* Without the descriptor, stopping only has to wait for a start. */
    *pool = (struct pool){ settings, host, starts, .cancel_fd = eventfd(0, EFD_CLOEXEC),
                           .lock = PTHREAD_MUTEX_INITIALIZER };
    for (size_t i = 0; i < MAX_KINDS; i++)
        pool->kinds[i].ready = xcalloc(settings->size + 1, sizeof(struct instance *));
    deadline_cond_init(&pool->changed);
    pool->keeper = thread_start("pool", keep, pool);
    return pool;
}

static void tell_keeper_to_stop(struct pool *pool)
{
    WITH_LOCK(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_signal(&pool->changed);
    eventfd_write(pool->cancel_fd, 1);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    tell_keeper_to_stop(pool);
    pthread_join(pool->keeper, NULL);
    pool_shed(pool);
    for (size_t i = 0; i < MAX_KINDS; i++)
        free(pool->kinds[i].ready);
    fd_release(&pool->cancel_fd);
    free(pool);
}
