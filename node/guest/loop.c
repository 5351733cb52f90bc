#include "loop.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"

int loop_init(struct loop *loop, struct error *err)
{
    *loop = (struct loop){ .epoll = epoll_create1(EPOLL_CLOEXEC) };
    TAILQ_INIT(&loop->timers);
    return loop->epoll < 0 ? error_system(err, "epoll_create") : 0;
}

/* Returns the next deadline. The clock is read once, or slow timers could starve the sources. */
static int64_t fire_timers(struct loop *loop)
{
    int64_t now = clock_steady_ms();
    struct timer *timer;

    while ((timer = TAILQ_FIRST(&loop->timers))) {
        if (timer->deadline > now)
            return timer->deadline;
        timer_stop(timer);
        timer->fire(timer);
    }
    return NO_DEADLINE;
}

static int tell_epoll(const struct source *source, int operation, uint32_t events)
{
    struct epoll_event event = { events, .data.u64 = (uint64_t)source->serial << 32 |
                                                     (uint32_t)source->fd };
    return epoll_ctl(source->loop->epoll, operation, source->fd, &event);
}

/* NULL if it is no longer watched. */
static struct source *source_of(const struct loop *loop, const struct epoll_event *event)
{
    uint32_t fd = (uint32_t)event->data.u64;
    struct source *source = fd < loop->watched_len ? loop->watched[fd] : NULL;
    return source && source->serial == event->data.u64 >> 32 ? source : NULL;
}

/* After a restore, gVisor's epoll may report a descriptor that it was told to forget, for ever. */
static void replace_epoll(struct loop *loop)
{
    int fresh = epoll_create1(EPOLL_CLOEXEC);
    if (fresh < 0)
        return;
    fd_release(&loop->epoll);
    loop->epoll = fresh;
    for (size_t fd = 0; fd < loop->watched_len; fd++) {
        const struct source *source = loop->watched[fd];
        if (source && tell_epoll(source, EPOLL_CTL_ADD, source->events) < 0)
            log_error("epoll_ctl: %m");
    }
}

static void dispatch(struct loop *loop, const struct epoll_event *events, int count)
{
    for (int i = 0; i < count; i++) {
        loop->batch[i] = source_of(loop, &events[i]);
        if (!loop->batch[i]) {
            replace_epoll(loop); /* which reports the others again */
            return;
        }
    }
    loop->batch_len = count;
    for (int i = 0; i < count; i++)
        if (loop->batch[i])
            loop->batch[i]->ready(loop->batch[i], events[i].events);
    loop->batch_len = 0;
}

int loop_run(struct loop *loop, struct error *err)
{
    while (!loop->stopped) {
        int timeout_ms = deadline_left_ms(fire_timers(loop));

        struct epoll_event events[LOOP_BATCH];
        int count = epoll_wait(loop->epoll, events, LOOP_BATCH, timeout_ms);
        if (count < 0 && errno != EINTR)
            return error_system(err, "epoll_wait");
        dispatch(loop, events, count);
    }
    return 0;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}

void loop_release(struct loop *loop)
{
    fd_release(&loop->epoll);
    free(TAKE(loop->watched));
}

void source_init(struct source *source, struct loop *loop, int fd,
                 void (*ready)(struct source *, uint32_t))
{
    *source = (struct source){ .loop = loop, .fd = fd, .ready = ready };
}

static void remember(struct source *source)
{
    struct loop *loop = source->loop;
    size_t len = loop->watched_len;

    if ((size_t)source->fd >= len) {
        loop->watched_len = 2 * (size_t)source->fd + 1;
        loop->watched = xreallocarray(loop->watched, loop->watched_len, sizeof(struct source *));
        memset(loop->watched + len, 0, (loop->watched_len - len) * sizeof(struct source *));
    }
    loop->watched[source->fd] = source;
}

static void forget(struct source *source)
{
    struct loop *loop = source->loop;

    loop->watched[source->fd] = NULL;
    source->events = 0;
    for (int i = 0; i < loop->batch_len; i++)
        if (loop->batch[i] == source)
            loop->batch[i] = NULL;
}

void source_want(struct source *source, uint32_t events)
{
    if (source->fd < 0 || events == source->events)
        return;

    int operation = !events ? EPOLL_CTL_DEL : source->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (operation == EPOLL_CTL_ADD)
        source->serial = ++source->loop->last_serial;
    if (operation == EPOLL_CTL_DEL)
        forget(source);
    if (tell_epoll(source, operation, events) < 0) {
        log_error("epoll_ctl: %m");
        return;
    }
    source->events = events;
    if (operation == EPOLL_CTL_ADD)
        remember(source);
}

void source_close(struct source *source)
{
    source_want(source, 0);
    fd_release(&source->fd);
}

void timer_init(struct timer *timer, struct loop *loop, void (*fire)(struct timer *))
{
    *timer = (struct timer){ .loop = loop, .fire = fire };
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
    struct timer *later;

    timer_stop(timer);
    timer->deadline = deadline_in(delay_ms);
    timer->armed = true;
    TAILQ_FOREACH (later, &timer->loop->timers, link)
        if (later->deadline > timer->deadline)
            break;
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&timer->loop->timers, timer, link);
}

void timer_stop(struct timer *timer)
{
    if (timer->armed)
        TAILQ_REMOVE(&timer->loop->timers, timer, link);
    timer->armed = false;
}
