/* The relay's thread and its event loop. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/socket.h"
#include "base/thread.h"
#include "relay/internal.h"

#define SWEEP_INTERVAL_MS 1000
#define MAX_STRANGERS 1024
/* Few enough that those who come in a burst show their tickets before they crowd each other out. */
#define ACCEPTS_PER_TURN 32
#define WATCHED_EVENTS (EPOLLIN | EPOLLOUT | EPOLLET)

int watch_begin(struct relay *relay, struct watch *watch, int fd, struct error *err)
{
    struct epoll_event event = { .events = WATCHED_EVENTS, .data.ptr = watch };
    if (epoll_ctl(relay->epoll, EPOLL_CTL_ADD, fd, &event) < 0) {
        fd_release(&fd);
        return error_system(err, "watch a descriptor");
    }
    watch->fd = fd;
    return 0;
}

void watch_again(struct relay *relay, struct watch *watch)
{
    struct epoll_event event = { .events = WATCHED_EVENTS, .data.ptr = watch };
    epoll_ctl(relay->epoll, EPOLL_CTL_MOD, watch->fd, &event);
}

void watch_end(struct relay *relay, struct watch *watch)
{
    /* Closing alone is not enough while a child between fork and exec holds a copy. */
    if (watch->fd >= 0)
        epoll_ctl(relay->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    fd_release(&watch->fd);
}

void relay_ring(struct relay *relay)
{
    eventfd_write(relay->bell.fd, 1);
}

void relay_sweep_soon(struct relay *relay)
{
    if (relay->sweep_due == NO_DEADLINE)
        relay->sweep_due = deadline_in(SWEEP_INTERVAL_MS);
}

static void on_bell(struct watch *watch, uint32_t events)
{
    if (events & EPOLLIN)
        eventfd_read(watch->fd, &(eventfd_t){ 0 });
}

static void on_listener(struct watch *watch, UNUSED uint32_t events)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, listener);
    for (int turn = 0;; turn++) {
        if (turn == ACCEPTS_PER_TURN) {
            watch_again(relay, watch);
            return;
        }
        int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno == ECONNABORTED)
            continue;
        if (fd < 0)
            break;
        socket_tune(fd);
        stream_accept(relay, fd);
    }

    /* Out of descriptors, say. No new edge will come for those that are queued already. */
    relay->accept_is_stalled = errno != EAGAIN;
    if (relay->accept_is_stalled) {
        log_warn("accept a stream: %m");
        relay_sweep_soon(relay);
    }
}

static void sweep(struct relay *relay)
{
    int64_t now = clock_steady_ms();
    if (now < relay->sweep_due)
        return;
    relay->sweep_due = NO_DEADLINE;
    streams_expire(relay, now);
    if (relay->accept_is_stalled)
        on_listener(&relay->listener, EPOLLIN);
}

static bool is_stopping(struct relay *relay)
{
    WITH_LOCK(&relay->lock);
    return relay->is_stopping;
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    while (!is_stopping(relay)) {
        routes_apply_changes(relay);
        sweep(relay);
        streams_bury(relay);
        int64_t monitor_due = monitor_run(relay);

        struct epoll_event events[128];
        int timeout_ms = deadline_left_ms(MIN(monitor_due, relay->sweep_due));
        int count = epoll_wait(relay->epoll, events, ARRAY_LEN(events), timeout_ms);
        for (int i = 0; i < count; i++) {
            struct watch *watch = events[i].data.ptr;
            if (watch->fd >= 0)
                watch->ready(watch, events[i].events);
        }
    }
    return NULL;
}

struct relay *relay_new(const struct relay_config *config, struct error *err)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){
        .config = *config,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .listener = { -1, on_listener },
        .bell = { -1, on_bell },
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .strangers.limit = MAX_STRANGERS,
        .sweep_due = NO_DEADLINE,
    };
    if (watch_begin(relay, &relay->listener, config->listener, err) < 0 ||
        watch_begin(relay, &relay->bell, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), err) < 0) {
        relay_free(relay);
        return NULL;
    }
    return relay;
}

void relay_start(struct relay *relay)
{
    relay->thread = thread_start("relay", run, relay);
    relay->is_started = true;
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    if (relay->is_started) {
        pthread_mutex_lock(&relay->lock);
        relay->is_stopping = true;
        pthread_mutex_unlock(&relay->lock);
        relay_ring(relay);
        pthread_join(relay->thread, NULL);
    }
    streams_end_all(relay);
    routes_apply_changes(relay);
    streams_bury(relay);
    pipe_pool_clear(&relay->pipes);
    watch_end(relay, &relay->listener);
    watch_end(relay, &relay->bell);
    fd_release(&relay->epoll);
    free(relay);
}

void relay_set_ticket_key(struct relay *relay, const uint8_t key[TICKET_KEY_LEN])
{
    WITH_LOCK(&relay->lock);
    memcpy(relay->key, key, TICKET_KEY_LEN);
    relay->has_key = true;
}
