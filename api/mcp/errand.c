#include "mcp/errand.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/thread.h"
#include "service/pending_call.h"

#define STACK_SIZE (2 * MIB) /* as a connection's */
#define RECHECK_MS 250       /* for the end of a credential, once its socket can no longer tell */

struct errand {
    struct errand_plan plan;
    struct call *client;
    struct pending_call pending;
    bool has_started, has_ended, client_has_gone;
    pthread_t thread;
    int done_fd;
    int line[2]; /* stands in for the client's socket, and is shut down to stop the work */

    atomic_bool is_cancelled;
    pthread_mutex_t lock;
    struct news news;

    struct call call; /* the worker's own */
};

static void *work(void *context)
{
    struct errand *errand = context;
    struct arena arena = { 0 };
    errand->call.arena = &arena;
    log_set_request(errand->call.request_id);
    errand->plan.work(errand->plan.context, &errand->call, errand);
    arena_release(&arena);
    eventfd_write(errand->done_fd, 1);
    return NULL;
}

static void release(void *context)
{
    struct errand *errand = context;
    if (errand->has_started) {
        errand->client_has_gone = true;
        errand_wait(errand, NO_DEADLINE);
    }
    pending_call_end(&errand->pending);
    fd_release(&errand->done_fd);
    fd_release(&errand->line[0]);
    fd_release(&errand->line[1]);
}

static bool start_thread(struct errand *errand)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errand->has_started = pthread_create(&errand->thread, &attributes, work, errand) == 0;
    pthread_attr_destroy(&attributes);
    return errand->has_started;
}

struct errand *errand_start(struct call *call, struct errand_plan plan, struct error *err)
{
    struct errand *errand = ARENA_NEW(call->arena, struct errand, 1);
    *errand = (struct errand){ plan,
                               call,
                               .done_fd = eventfd(0, EFD_CLOEXEC),
                               .line = { -1, -1 },
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .call = *call };
    arena_defer(call->arena, release, errand);
    if (errand->done_fd >= 0 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errand->line) == 0) {
        errand->call.client_fd = errand->line[0];
        pending_call_begin(&errand->pending, call, plan.handle, errand->line[0]);
        if (start_thread(errand))
            return errand;
    }
    error_format(err, ERR_UNAVAILABLE, "the server has too many calls under way");
    return NULL;
}

static void carry_on_alone(struct errand *errand)
{
    bool was_cut = call_was_cut(errand->client);
    if (!was_cut && errand->plan.hang_up_cancels)
        errand->is_cancelled = true;
    if (was_cut || errand->is_cancelled)
        shutdown(errand->line[0], SHUT_RDWR);
}

bool errand_wait(struct errand *errand, int64_t deadline)
{
    while (!errand->has_ended) {
        bool is_alone = errand->client_has_gone;
        if (is_alone)
            carry_on_alone(errand);
        else if (deadline_left_ms(deadline) == 0)
            return false;

        int64_t until =
            MIN(is_alone ? deadline_in(RECHECK_MS) : deadline, pending_call_tend(&errand->pending));
        struct pollfd fds[] = { { errand->done_fd, POLLIN },
                                { is_alone ? -1 : errand->client->client_fd, POLLRDHUP } };
        poll(fds, ARRAY_LEN(fds), deadline_left_ms(until));
        errand->client_has_gone |= fds[1].revents != 0;
        if (fds[0].revents) {
            pthread_join(errand->thread, NULL);
            errand->has_ended = true;
        }
    }
    return true;
}

void errand_report(struct errand *errand, const struct news *news)
{
    WITH_LOCK(&errand->lock);
    errand->news = *news;
}

struct news errand_news(struct errand *errand)
{
    WITH_LOCK(&errand->lock);
    return errand->news;
}

bool errand_was_cancelled(struct errand *errand)
{
    return errand->is_cancelled || pending_call_was_cancelled(&errand->pending);
}
