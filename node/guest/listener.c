#include "listener.h"

#include <errno.h>
#include <sys/socket.h>

#include "guest.h"

enum {
    ACCEPT_RETRY_MS = 100
};

static void on_connection(struct source *source, UNUSED uint32_t events)
{
    struct listener *listener = CONTAINER_OF(source, struct listener, socket);
    int fd = accept4(source->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0) {
        listener->accepted(listener->guest, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors or memory: the socket stays readable, and the loop would spin. */
        source_want(source, 0);
        timer_start(&listener->retry, ACCEPT_RETRY_MS);
    }
}

static void on_retry(struct timer *timer)
{
    source_want(&CONTAINER_OF(timer, struct listener, retry)->socket, EPOLLIN);
}

void listener_start(struct listener *listener, struct guest *guest, int fd,
                    void (*accepted)(struct guest *, int))
{
    *listener = (struct listener){ .guest = guest, .accepted = accepted };
    timer_init(&listener->retry, &guest->loop, on_retry);
    source_init(&listener->socket, &guest->loop, fd, on_connection);
    source_want(&listener->socket, EPOLLIN);
}
