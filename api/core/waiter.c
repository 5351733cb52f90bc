#include "core/waiter.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "store/revocations.h"

#define RECONNECT_DELAY_MS 250
#define LATE_COMMIT_MS 60000 /* a revocation may have fallen due before it was visible */

struct waiter {
    const char *database_url;
    struct tethers *tethers;
    int stop_fd;
    pthread_t thread;
    pthread_mutex_t lock;
    struct watch *watches;
    int64_t next_revocation; /* a deadline; the thread's own */
};

/* A payload that is no id wakes everybody. */
static void wake(struct waiter *waiter, const char *payload)
{
    int64_t id;
    bool all = !text_to_int(payload, &id);

    WITH_LOCK(&waiter->lock);
    for (struct watch *watch = waiter->watches; watch; watch = watch->next) {
        if (all || watch->operation_id == id) {
            watch->woken = true;
            pthread_cond_signal(&watch->wake);
        }
    }
}

static void hear(void *context, const char *channel, const char *payload)
{
    struct waiter *waiter = context;
    if (!text_equal(channel, CHANNEL_REVOKED))
        wake(waiter, payload);
    else if (*payload)
        tethers_cut(waiter->tethers, payload);
    else
        waiter->next_revocation = deadline_in(0);
}

static int catch_up(struct waiter *waiter, struct store *db, int64_t past_ms, struct error *err)
{
    int64_t next_ms;
    if (store_revocations_replay(db, past_ms, hear, waiter, &next_ms, err) < 0)
        return -1;
    waiter->next_revocation = deadline_in(next_ms);
    return 0;
}

/* Returns 0 when asked to stop. */
static int relay_wakeups(struct waiter *waiter, struct store *db, struct error *err)
{
    if (store_listen(db, CHANNEL_DONE, err) < 0 || store_listen(db, CHANNEL_REVOKED, err) < 0 ||
        catch_up(waiter, db, REVOCATION_MEMORY_MS, err) < 0)
        return -1;
    wake(waiter, "");

    struct pollfd fds[] = { { waiter->stop_fd, POLLIN }, { store_fd(db), POLLIN } };
    while (!fds[0].revents) {
        bool is_due = deadline_left_ms(waiter->next_revocation) == 0;
        if ((is_due && catch_up(waiter, db, LATE_COMMIT_MS, err) < 0) ||
            store_drain(db, hear, waiter, err) < 0)
            return -1;
        poll(fds, ARRAY_LEN(fds), deadline_left_ms(waiter->next_revocation));
    }
    return 0;
}

static void *listen_until_stopped(void *context)
{
    struct waiter *waiter = context;
    struct error err;
    do {
        struct store *db;
        if (store_connect(waiter->database_url, &db, &err) < 0)
            continue;
        if (relay_wakeups(waiter, db, &err) < 0)
            log_warn("%s; reconnecting", err.message);
        store_free(db);
    } while (fd_wait(waiter->stop_fd, POLLIN, deadline_in(RECONNECT_DELAY_MS), &err) < 0);
    return NULL;
}

int waiter_start(const char *database_url, struct tethers *tethers, struct waiter **out,
                 struct error *err)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0)
        return error_system(err, "eventfd");

    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){ database_url, tethers, stop_fd, .lock = PTHREAD_MUTEX_INITIALIZER };
    waiter->thread = thread_start("waiter", listen_until_stopped, waiter);
    *out = waiter;
    return 0;
}

void waiter_stop(struct waiter *waiter)
{
    if (!waiter)
        return;
    eventfd_write(waiter->stop_fd, 1);
    pthread_join(waiter->thread, NULL);
    fd_release(&waiter->stop_fd);
    free(waiter);
}

void watch_begin(struct watch *watch, struct waiter *waiter, int64_t operation_id)
{
    *watch = (struct watch){ .waiter = waiter, .operation_id = operation_id };
    deadline_cond_init(&watch->wake);
    WITH_LOCK(&waiter->lock);
    DL_APPEND(waiter->watches, watch);
}

void watch_wait(struct watch *watch, int64_t deadline)
{
    WITH_LOCK(&watch->waiter->lock);
    while (!watch->woken && deadline_wait(&watch->wake, &watch->waiter->lock, deadline))
        continue;
    watch->woken = false;
}

void watch_end(struct watch *watch)
{
    WITH_LOCK(&watch->waiter->lock);
    DL_DELETE(watch->waiter->watches, watch);
    pthread_cond_destroy(&watch->wake);
}
