#include "client/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/socket.h"
#include "output.h"

#define BUSY_PAUSE_MS 100

struct listener {
    int fd;
    int stop[2]; /* closing the writing end stops the thread */
    pthread_t thread;
    connection_handler *handle;
    size_t context_len;
    max_align_t context[];
};

/* Belongs to the thread that serves it. */
struct connection {
    int fd;
    connection_handler *handle;
    max_align_t context[];
};

static void *serve_connection(void *argument)
{
    auto_free struct connection *connection = argument;
    auto_fd int fd = connection->fd;
    connection->handle(fd, connection->context);
    return NULL;
}

static int accept_connection(const struct listener *listener, struct error *err)
{
    auto_fd int fd = accept(listener->fd, NULL, NULL);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : error_system(err, "accept");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    socket_tune(fd);
    if (fd_set_nonblocking(fd, true, err) < 0)
        return -1;

    struct connection *connection = xmalloc(sizeof *connection + listener->context_len);
    *connection = (struct connection){ fd, listener->handle };
    memcpy(connection->context, listener->context, listener->context_len);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, serve_connection, connection)) != 0) {
        error_format_system(err, "start a thread");
        free(connection);
        return -1;
    }
    fd_take(&fd);
    pthread_detach(thread);
    return 0;
}

static void *accept_connections(void *argument)
{
    const struct listener *listener = argument;
    struct pollfd watched[] = { { listener->fd, POLLIN }, { listener->stop[0], POLLIN } };
    while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[1].revents) {
        struct error err;
        if (accept_connection(listener, &err) < 0) {
            output_notice("%s", err.message);
            clock_sleep_ms(BUSY_PAUSE_MS);
        }
    }
    return NULL;
}

static void listener_free(struct listener *listener)
{
    fd_release(&listener->fd);
    fd_release(&listener->stop[0]);
    fd_release(&listener->stop[1]);
    free(listener);
}

static int start(struct listener *listener, int *port, struct error *err)
{
    auto_free char *address = xasprintf(LISTENER_HOST ":%d", *port);
    struct sockaddr_in bound = { 0 };
    if (socket_listen(address, &listener->fd, err) < 0 || fd_pipe(listener->stop, err) < 0)
        return -1;
    if (getsockname(listener->fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }) < 0 ||
        (errno = pthread_create(&listener->thread, NULL, accept_connections, listener)) != 0)
        return error_system(err, "listen on %s", address);
    *port = ntohs(bound.sin_port);
    return 0;
}

int listener_open(int *port, connection_handler *handle, struct bytes context,
                  struct listener **out, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();

    struct listener *listener = xmalloc(sizeof *listener + context.len);
    *listener = (struct listener){ -1, { -1, -1 }, .handle = handle, .context_len = context.len };
    memcpy(listener->context, context.data, context.len);
    if (start(listener, port, err) < 0) {
        listener_free(listener);
        return -1;
    }
    *out = listener;
    return 0;
}

void listener_close(struct listener *listener)
{
    fd_release(&listener->stop[1]);
    pthread_join(listener->thread, NULL);
    listener_free(listener);
}

void listeners_serve(void)
{
    for (;;)
        pause();
}
