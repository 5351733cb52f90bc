#include "server.h"

#include <netinet/in.h>

#include "base/socket.h"
#include "file/calls.h"
#include "guest.h"
#include "job/calls.h"
#include "processes.h"

struct call {
    request_handler *handle;
    enum rank needs; /* zero denies */
    bool blocks;     /* so it runs on a worker */
};

#define CALL(name) [GUEST__REQUEST__CALL_##name]

static const struct call calls[] = {
    CALL(GREET) = { handle_greet, RANK_STRANGER },
    CALL(CONFIGURE) = { handle_configure, RANK_NODE },
    CALL(SYNC) = { handle_sync, RANK_NODE, .blocks = true },
    CALL(MEASURE) = { handle_measure, RANK_NODE },
    CALL(NOTICES) = { handle_notices, RANK_NODE },
    CALL(DIAL) = { handle_dial, RANK_NODE },

    CALL(START) = { handle_start, RANK_CLIENT },
    CALL(ATTACH) = { handle_attach, RANK_CLIENT },
    CALL(INPUT) = { handle_input, RANK_CLIENT },
    CALL(SIGNAL) = { handle_signal, RANK_CLIENT },
    CALL(RESIZE) = { handle_resize, RANK_CLIENT },
    CALL(LIST_JOBS) = { handle_list_jobs, RANK_CLIENT },
    CALL(LIST_PROCESSES) = { handle_list_processes, RANK_CLIENT, .blocks = true },

    CALL(STAT) = { handle_stat, RANK_CLIENT, .blocks = true },
    CALL(LIST) = { handle_list, RANK_CLIENT, .blocks = true },
    CALL(MAKE_DIR) = { handle_make_dir, RANK_CLIENT, .blocks = true },
    CALL(MOVE) = { handle_move, RANK_CLIENT, .blocks = true },
    CALL(REMOVE) = { handle_remove, RANK_CLIENT, .blocks = true },
    CALL(READ) = { handle_read, RANK_CLIENT, .blocks = true },
    CALL(WRITE) = { handle_write, RANK_CLIENT, .blocks = true },
    CALL(WATCH) = { handle_watch, RANK_CLIENT, .blocks = true },
    CALL(DRAIN_WATCH) = { handle_drain_watch, RANK_CLIENT, .blocks = true },
    CALL(REMOVE_WATCH) = { handle_remove_watch, RANK_CLIENT, .blocks = true },
    CALL(CONFINED) = { handle_confined, RANK_CLIENT, .blocks = true },
};

int server_dispatch(struct session *session, const Guest__Request *request, struct error *err)
{
    size_t number = request->call_case;

    if (session->rank == RANK_STRANGER && number != GUEST__REQUEST__CALL_GREET) {
        session->last_request = true;
        return error_set(err, ERR_UNAUTHENTICATED, "a connection must begin with a greeting");
    }
    if (number >= ARRAY_LEN(calls) || !calls[number].needs)
        return error_set(err, ERR_UNSUPPORTED, "this sandbox's guest is too old for that call");

    const struct call *call = &calls[number];
    if (session->rank < call->needs)
        return error_set(err, ERR_FORBIDDEN, "only the node may make that call");
    return call->blocks ? session_lend(session, call->handle, err)
                        : call->handle(session, request, err);
}

static void on_accepted(struct guest *guest, int fd)
{
    socket_tune(fd);
    session_open(guest, fd);
}

int server_start(struct guest *guest, struct error *err)
{
    uint16_t port = (uint16_t)guest->settings.port;
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };

    auto_fd int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_system(err, "listen on port %u", port);
    listener_start(&guest->control_port, guest, fd_take(&fd), on_accepted);
    return 0;
}
