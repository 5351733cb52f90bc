#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "client/tunnel.h"
#include "output.h"
#include "verbs/common.h"

#define LISTEN_HOST "127.0.0.1"
#define BUSY_PAUSE_MS 100

struct forward {
    int listener;
    int local_port, remote_port;
    const char *path;
};

/* Belongs to the thread that serves it. */
struct connection {
    const struct client *client;
    const struct forward *forward;
    int fd;
};

static void close_listener(void *forward)
{
    fd_release(&((struct forward *)forward)->listener);
}

static int parse_ports(const char *text, struct forward *forward, struct error *err)
{
    auto_free char *local = xstrdup(text);
    char *remote = local;
    strsep(&remote, ":");
    if (parse_port(remote ?: local, &forward->remote_port, err) < 0 ||
        (!text_equal(local, "0") && parse_port(local, &forward->local_port, err) < 0))
        return error_wrap(err, "'%s' is not LOCAL:REMOTE", text);
    return 0;
}

static int open_forward(const struct call *call, const char *ports, struct forward *forward,
                        struct error *err)
{
    if (parse_ports(ports, forward, err) < 0)
        return -1;
    auto_free char *address = xasprintf(LISTEN_HOST ":%d", forward->local_port);
    if (socket_listen(address, &forward->listener, err) < 0)
        return -1;
    arena_defer(call->arena, close_listener, forward);

    struct sockaddr_in bound = { 0 };
    if (getsockname(forward->listener, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }) < 0)
        return error_system(err, "listen on %s", address);
    forward->local_port = ntohs(bound.sin_port);

    auto_free char *suffix = xasprintf("/ports/%d/tunnel", forward->remote_port);
    forward->path = rest_sandbox_path(call->client, call->operands[0], suffix);
    return 0;
}

static void announce(const struct call *call, const struct forward *forwards, size_t count)
{
    auto_json json_t *list = json_array();
    for (const struct forward *forward = forwards; forward < forwards + count; forward++) {
        json_array_append_new(list, json_pack("{s:i,s:i}", "localPort", forward->local_port, "port",
                                              forward->remote_port));
        if (!call->json)
            output_line(LISTEN_HOST ":%d -> %s:%d", forward->local_port, call->operands[0],
                        forward->remote_port);
    }
    if (call->json)
        json_print(list);
    fflush(stdout);
}

static void *serve_connection(void *argument)
{
    auto_free struct connection *connection = argument;
    auto_fd int fd = connection->fd;
    auto_arena struct arena arena = { 0 };
    struct error err;
    socket_tune(fd);
    if (fd_set_nonblocking(fd, true, &err) < 0 ||
        tunnel_run(client_clone(connection->client, &arena), connection->forward->path, fd, &err) <
            0)
        output_notice("port %d: %s", connection->forward->remote_port, err.message);
    return NULL;
}

static int accept_connection(const struct client *client, const struct forward *forward,
                             struct error *err)
{
    int fd = accept(forward->listener, NULL, NULL);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : error_system(err, "accept");

    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){ client, forward, fd };
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, serve_connection, connection)) != 0) {
        error_format_system(err, "start a thread");
        fd_release(&fd);
        free(connection);
        return -1;
    }
    pthread_detach(thread);
    return 0;
}

/* Only a signal ends this, and with it the threads that borrow from the call. */
_Noreturn static void serve(const struct call *call, const struct forward *forwards, size_t count)
{
    struct pollfd *watched = ARENA_NEW(call->arena, struct pollfd, count);
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){ forwards[i].listener, POLLIN };
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();

    for (;;) {
        poll(watched, count, -1);
        for (size_t i = 0; i < count; i++) {
            struct error err;
            if (watched[i].revents && accept_connection(call->client, &forwards[i], &err) < 0) {
                output_notice("%s", err.message);
                clock_sleep_ms(BUSY_PAUSE_MS);
            }
        }
    }
}

static int run_forward(struct call *call, struct error *err)
{
    size_t count = call->operand_count - 1;
    struct forward *forwards = ARENA_NEW(call->arena, struct forward, count);
    for (size_t i = 0; i < count; i++) {
        if (open_forward(call, call->operands[i + 1], &forwards[i], err) < 0)
            return -1;
    }
    if (call_sandbox(call, "GET", "", NULL, NULL, err) < 0)
        return -1;
    announce(call, forwards, count);
    serve(call, forwards, count);
}

const struct verb verb_forward = {
    .name = "forward",
    .operands = "SANDBOX [LOCAL:]REMOTE...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Reach a sandbox's TCP ports on " LISTEN_HOST
               ", until Ctrl-C\n\n"
               "LOCAL is the same port as REMOTE unless it is given; 0 picks a free one.",
    .run = run_forward,
};
