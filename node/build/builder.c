/*
 * A build is a file in builds/, named after its sandbox: at first the order, and at the end the
 * outcome as well. The file goes once the journal has the outcome, so that is reported at least
 * once, and the control plane ignores a repeat.
 */
#include "build/builder.h"

#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "build/build.h"
#include "build/cache.h"
#include "record.pb-c.h"

#define BUILD_RECORD_FORMAT 1
#define MAX_RECORD_BYTES (8 * MIB)

struct builder {
    struct builder_config config;
    char *dir;
    struct workers *workers;
    pthread_mutex_t lock;
    struct build *builds;
    bool is_stopping;
};

/* ---- Records ---- */

static char *records_dir(const char *node_dir)
{
    return xasprintf("%s/builds", node_dir);
}

static int store(const char *dir, const Record__Build *record, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct bytes packed = message_pack(&arena, &record->base);
    return file_replace(AT_FDCWD, arena_printf(&arena, "%s/%s", dir, record->order->sandbox_id),
                        packed.data, packed.len, 0600, err);
}

static bool is_build(const Control__Order *order)
{
    const Control__Operation *operation = order ? order->operation : NULL;
    return operation && operation->kind_case == CONTROL__OPERATION__KIND_START &&
           operation->start->recipe && operation->start->resources;
}

static Record__Build *load(const char *dir, const char *name, struct arena *arena,
                           struct error *err)
{
    const char *path = arena_printf(arena, "%s/%s", dir, name);
    auto_buffer struct buffer packed = { 0 };
    if (file_read(AT_FDCWD, path, MAX_RECORD_BYTES, &packed, err) < 0)
        return NULL;
    Record__Build *record = message_unpack(arena, &record__build__descriptor,
                                           (struct bytes){ packed.data, packed.len }, err);
    if (record && record->format > BUILD_RECORD_FORMAT)
        error_format(err, ERR_CONFLICT, "%s has format %u, and this version reads up to %d", path,
                     record->format, BUILD_RECORD_FORMAT);
    else if (record && is_build(record->order))
        return record;
    else
        error_format(err, ERR_CONFLICT, "%s is damaged", path);
    return NULL;
}

static void forget(const char *dir, const char *sandbox_id)
{
    auto_free char *path = xasprintf("%s/%s", dir, sandbox_id);
    unlink(path);
}

/* Reports the outcome, if there is one, and the end of the build's sandbox. */
static void close_record(const char *dir, const Record__Build *record, struct journal *journal)
{
    const Control__Order *order = record->order;
    Control__BuildReport report = CONTROL__BUILD_REPORT__INIT;
    report.sandbox_id = order->sandbox_id;
    report.news_case = CONTROL__BUILD_REPORT__NEWS_OUTCOME;
    report.outcome = record->outcome;
    if (report.outcome)
        journal_add_build(journal, &report);

    Control__Status status = CONTROL__STATUS__INIT;
    status.sandbox_id = order->sandbox_id;
    status.generation = order->generation;
    status.revision = 1;
    status.state = CONTROL__STATE__ENDED;
    status.changed_ms = clock_unix_ms();
    status.end_reason = !report.outcome ? "killed" : report.outcome->failure ? "failed" : "built";
    journal_add_status(journal, &status);
    journal_flush(journal);
    forget(dir, order->sandbox_id);
}

/* ---- Running one ---- */

static void build_free(struct build *build)
{
    fd_release(&build->patience.cancel_fd);
    fd_release(&build->inbox_bell);
    buffer_release(&build->inbox);
    transcript_release(&build->transcript);
    arena_release(&build->arena);
    free(build);
}

static Build__Line *describe_failure(struct build *build, const struct error *why)
{
    struct transcript *transcript = &build->transcript;
    const char *step = transcript->step;
    auto_buffer struct buffer message = { 0 }, valid = { 0 };
    buffer_printf(&message, "%s%s failed: %s",
                  text_equal(step, STEP_BASE)       ? "fetching the "
                  : text_equal(step, STEP_FINALIZE) ? "the step to "
                                                    : "step ",
                  step, why->message);
    if (deadline_left_ms(build->patience.deadline) == 0)
        buffer_printf(&message, " (a build may take %u s)", build->start->timeout_s);
    transcript_settle(transcript);
    transcript_say(transcript, "error", "%s", message.data);
    transcript_tail(transcript, &message);
    utf8_repair(&valid, message.data, message.len);

    Build__Line *failure = MESSAGE_NEW(&build->arena, build__line);
    failure->step = transcript->step;
    failure->message = arena_strdup(&build->arena, valid.data);
    return failure;
}

/* Returns whether the next agent is to take it up. */
static bool retire(struct build *build, bool has_outcome)
{
    struct builder *builder = build->builder;
    WITH_LOCK(&builder->lock);
    DL_DELETE(builder->builds, build);
    return !has_outcome && builder->is_stopping && !build->is_cancelled;
}

static void run_build(struct job *job)
{
    struct build *build = CONTAINER_OF(job, struct build, job);
    const struct builder_config *config = build->config;
    const char *dir = build->builder->dir, *result_id = build->recipe->artifact_id;
    Control__BuildOutcome outcome = CONTROL__BUILD_OUTCOME__INIT;
    Record__Build record = RECORD__BUILD__INIT;
    record.format = BUILD_RECORD_FORMAT;
    record.order = (Control__Order *)build->order;

    /* A result without an outcome was left by a crash, and nobody has heard of it. */
    struct error err, later;
    bool failed = artifact_discard(config->artifacts, result_id, &err) < 0 ||
                  build_make(build, &outcome, &err) < 0;
    if (failed && artifact_discard(config->artifacts, result_id, &later) < 0)
        log_error("%s", later.message);
    if (failed && err.code != ERR_CANCELLED)
        outcome.failure = describe_failure(build, &err);
    if (!failed)
        transcript_say(&build->transcript, "info", "The template is ready");

    if (!failed || outcome.failure) {
        record.outcome = &outcome;
        if (store(dir, &record, &later) < 0)
            log_error("%s", later.message);
    }
    if (!retire(build, record.outcome))
        close_record(dir, &record, config->journal);
    build_free(build);
    cache_trim(config);
}

/* With the lock held. */
static int enqueue(struct builder *builder, const Record__Build *record, struct error *err)
{
    struct build *build = xmalloc(sizeof *build);
    *build = (struct build){
        .config = &builder->config,
        .patience = { deadline_in(record->deadline_ms - clock_unix_ms()),
                      eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
        .builder = builder,
        .job.run = run_build,
        .inbox_lock = PTHREAD_MUTEX_INITIALIZER,
        .inbox_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (build->patience.cancel_fd < 0 || build->inbox_bell < 0) {
        error_format(err, ERR_UNAVAILABLE, "begin a build: %m");
        build_free(build);
        return -1;
    }
    build->order = message_copy(&build->arena, &record->order->base);
    build->start = build->order->operation->start;
    build->recipe = build->start->recipe;
    build->transcript =
        (struct transcript){ builder->config.journal, build->order->sandbox_id, STEP_BASE };
    if (workers_are_busy(builder->workers))
        transcript_say(&build->transcript, "info", "Waiting for other builds on the node");
    DL_APPEND(builder->builds, build);
    workers_submit(builder->workers, &build->job);
    return 0;
}

/* ---- The builder ---- */

static struct build *find(struct builder *builder, const char *sandbox_id)
{
    struct build *build = builder->builds;
    while (build && !text_equal(build->order->sandbox_id, sandbox_id))
        build = build->next;
    return build;
}

int builder_accept(struct builder *builder, const Control__Order *order, struct error *err)
{
    if (!is_build(order))
        return error_set(err, ERR_INVALID, "a build needs a recipe and a size");
    const Control__Start *start = order->operation->start;
    Record__Build record = RECORD__BUILD__INIT;
    record.format = BUILD_RECORD_FORMAT;
    record.order = (Control__Order *)order;
    record.deadline_ms = clock_unix_ms() + (int64_t)start->timeout_s * 1000;

    /* A repeat that comes after the end must not undo the result. */
    auto_artifact struct artifact *result =
        artifact_load(builder->config.artifacts, start->recipe->artifact_id, err);
    if (!result && err->code != ERR_NOT_FOUND)
        return -1;
    WITH_LOCK(&builder->lock);
    if (result || find(builder, order->sandbox_id))
        return 0;
    if (store(builder->dir, &record, err) == 0 && enqueue(builder, &record, err) == 0)
        return 0;
    forget(builder->dir, order->sandbox_id);
    return -1;
}

Control__Status *builder_status(const Control__Order *order, struct arena *arena)
{
    Control__Status *status = MESSAGE_NEW(arena, control__status);
    status->sandbox_id = arena_strdup(arena, order->sandbox_id);
    status->generation = order->generation;
    status->changed_ms = clock_unix_ms();
    return status;
}

int builder_take_stock(struct builder *builder, Control__Inventory *inventory, struct arena *arena,
                       struct error *err)
{
    char **names = folder_names(arena, builder->dir, err);
    for (; names && *names; names++) {
        const Record__Build *record =
            id_is_valid(*names) ? load(builder->dir, *names, arena, err) : NULL;
        if (!record)
            continue;
        size_t count = inventory->n_sandboxes++;
        Control__Status **grown = ARENA_NEW(arena, Control__Status *, count + 1);
        for (size_t i = 0; i < count; i++)
            grown[i] = inventory->sandboxes[i];
        grown[count] = builder_status(record->order, arena);
        inventory->sandboxes = grown;
    }
    return names ? 0 : -1;
}

bool builder_is_busy(struct builder *builder)
{
    WITH_LOCK(&builder->lock);
    return builder->builds;
}

bool builder_has(struct builder *builder, const char *sandbox_id)
{
    WITH_LOCK(&builder->lock);
    return find(builder, sandbox_id);
}

void builder_cancel(struct builder *builder, const char *sandbox_id)
{
    WITH_LOCK(&builder->lock);
    struct build *build = find(builder, sandbox_id);
    if (!build)
        return;
    build->is_cancelled = true;
    forget(builder->dir, sandbox_id);
    eventfd_write(build->patience.cancel_fd, 1);
}

void builder_supply(struct builder *builder, const Build__Piece *piece)
{
    WITH_LOCK(&builder->lock);
    struct build *build = find(builder, piece->sandbox_id);
    if (build)
        build_take_piece(build, piece);
}

/* Without a builder, none is taken up. */
static int settle_records(struct builder *builder, const char *dir, struct journal *journal,
                          struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, dir, err);
    for (; names && *names; names++) {
        if (!id_is_valid(*names))
            continue;
        const Record__Build *record = load(dir, *names, &arena, err);
        if (!record)
            return -1;
        if (!builder || record->outcome) {
            close_record(dir, record, journal);
            continue;
        }
        auto_transcript struct transcript transcript = { journal, *names, STEP_BASE };
        transcript_say(&transcript, "warn", "The node restarted, and takes the build up again");
        WITH_LOCK(&builder->lock);
        if (enqueue(builder, record, err) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

struct builder *builder_new(const struct builder_config *config, struct error *err)
{
    struct builder *builder = xmalloc(sizeof *builder);
    *builder = (struct builder){ *config, records_dir(config->node_dir),
                                 workers_new("build", (size_t)config->settings->at_once),
                                 PTHREAD_MUTEX_INITIALIZER };
    cache_trim(config);
    if (folder_make(builder->dir, 0700, err) == 0 &&
        settle_records(builder, builder->dir, config->journal, err) == 0)
        return builder;
    builder_free(builder);
    return NULL;
}

static void break_off(struct builder *builder)
{
    WITH_LOCK(&builder->lock);
    builder->is_stopping = true;
    for (const struct build *build = builder->builds; build; build = build->next)
        eventfd_write(build->patience.cancel_fd, 1);
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    break_off(builder);
    workers_stop(builder->workers);
    workers_free(builder->workers);
    struct build *build, *next;
    DL_FOREACH_SAFE (builder->builds, build, next)
        build_free(build);
    free(builder->dir);
    free(builder);
}

int builder_purge(const char *node_dir, struct journal *journal, struct error *err)
{
    auto_free char *dir = records_dir(node_dir);
    return settle_records(NULL, dir, journal, err);
}
