#include "loop.h"

#include <errno.h>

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

int loop_run(struct loop *loop, struct error *err)
{
    while (!loop->stopped) {
        int timeout_ms = deadline_left_ms(fire_timers(loop));

        loop->batch_len = epoll_wait(loop->epoll, loop->batch, LOOP_BATCH, timeout_ms);
        if (loop->batch_len < 0 && errno != EINTR)
            return error_system(err, "epoll_wait");
        for (int i = 0; i < loop->batch_len; i++) {
            struct source *source = loop->batch[i].data.ptr;
            if (source)
                source->ready(source, loop->batch[i].events);
        }
        loop->batch_len = 0;
    }
    return 0;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}

void source_init(struct source *source, struct loop *loop, int fd,
                 void (*ready)(struct source *, uint32_t))
{
    *source = (struct source){ .loop = loop, .fd = fd, .ready = ready };
}

static void drop_from_batch(const struct source *source)
{
    struct loop *loop = source->loop;

    for (int i = 0; i < loop->batch_len; i++)
        if (loop->batch[i].data.ptr == source)
            loop->batch[i].data.ptr = NULL;
}

void source_want(struct source *source, uint32_t events)
{
    if (source->fd < 0 || events == source->events)
        return;

    struct epoll_event event = { .events = events, .data.ptr = source };
    int operation = source->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (!events) {
        operation = EPOLL_CTL_DEL;
        drop_from_batch(source);
    }
    if (epoll_ctl(source->loop->epoll, operation, source->fd, &event) < 0)
        log_error("epoll_ctl: %m");
    else
        source->events = events;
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
