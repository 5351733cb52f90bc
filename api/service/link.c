#include "service/link.h"

#include <poll.h>

#include "base/log.h"
#include "service/lifecycle.h"
#include "tls/bridge.h"
#include "wire/frame.h"

#define DEFAULT_PATIENCE_MS 10000
#define DIAL_TIMEOUT_MS 5000
#define OPENED_TIMEOUT_MS 60000 /* the node gives up on a busy sandbox just before */
#define MOVE_PATIENCE_MS 300000
#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 250
#define MAX_WAKES 3 /* it may be paused again before our stream arrives */

static int send_ticket(struct call *call, const struct sandbox *sandbox,
                       struct link_request request, int fd, struct error *err)
{
    Stream__Ticket ticket = STREAM__TICKET__INIT;
    ticket.node_id = (char *)sandbox->node_id;
    ticket.sandbox_id = (char *)sandbox->id;
    ticket.generation = sandbox->generation;
    ticket.purpose = request.purpose;
    ticket.port = request.port;
    ticket.passive = request.is_passive;

    auto_arena struct arena arena = { 0 };
    Stream__Open *open = ticket_sign(&call->app->keyring.signer, &ticket, &arena);
    open->request_id = (char *)call->request_id;
    return frame_send(fd, &open->base, deadline_in(DIAL_TIMEOUT_MS), err);
}

static int open_once(struct call *call, const struct sandbox *sandbox, struct link_request request,
                     struct link *out, struct error *err)
{
    auto_fd int fd = -1;
    if (tls_dial(call->app->tls, sandbox->node_address, deadline_in(DIAL_TIMEOUT_MS), &fd, err) <
        0) {
        log_debug("node %s: %s", sandbox->node_id, err->message);
        return error_set(err, ERR_UNAVAILABLE,
                         "sandbox '%s' is unreachable: its node does not answer", sandbox->id);
    }

    int64_t deadline = deadline_in(OPENED_TIMEOUT_MS);
    if (send_ticket(call, sandbox, request, fd, err) < 0 ||
        call_wait(call, fd, POLLIN, deadline, err) < 0)
        return error_wrap(err, "open a stream to sandbox '%s'", sandbox->id);
    const Stream__Opened *opened =
        frame_receive(fd, &stream__opened__descriptor, FRAME_MAX_LEN, call->arena, deadline, err);
    if (!opened || fault_check(opened->fault, err) < 0)
        return -1;

    *out = (struct link){ fd_take(&fd), opened, sandbox->id };
    return 0;
}

/*
 * After a refusal, looks where the sandbox is now. Returns whether it is on its way to another
 * node. If it is paused and its node cannot say so, changes the error to that.
 */
static bool follow_move(struct call *call, struct sandbox *sandbox, struct error *err)
{
    struct sandbox now;
    if (sandbox_find_unowned(call, sandbox->id, &now, &(struct error){ 0 }) < 0 ||
        !now.node_address)
        return false;
    bool has_moved = now.generation != sandbox->generation;
    *sandbox = now;
    if (now.status->state == CONTROL__STATE__PAUSED && now.is_stored)
        error_format(err, ERR_PAUSED, "sandbox '%s' is paused", now.id);
    return err->code != ERR_PAUSED && (has_moved || *now.status->transit_from);
}

/* Rides out a restart of the node's agent, and a move. */
static int open_patiently(struct call *call, struct sandbox *sandbox, struct link_request request,
                          struct link *out, struct error *err)
{
    int64_t deadline = deadline_in(request.patience_ms ? request.patience_ms : DEFAULT_PATIENCE_MS);
    bool only_looks = request.is_passive || request.purpose == STREAM__PURPOSE__METRICS;
    int64_t move_deadline = only_looks ? deadline : deadline_in(MOVE_PATIENCE_MS);
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        if (open_once(call, sandbox, request, out, err) == 0)
            return 0;
        bool may_pass = err->code == ERR_UNAVAILABLE || err->code == ERR_CLOSED;
        bool is_moving = (may_pass || err->code == ERR_GONE) && follow_move(call, sandbox, err);
        if (is_moving)
            error_format(err, ERR_UNAVAILABLE, "sandbox '%s' is moving to another node",
                         sandbox->id);
        if (err->code == ERR_PAUSED || (!may_pass && !is_moving) ||
            deadline_left_ms(is_moving ? move_deadline : deadline) == 0)
            return -1;
        if (call_sleep(call, pause_ms, err) < 0)
            return -1;
    }
}

int link_open(struct call *call, struct sandbox *sandbox, struct link_request request,
              struct link *out, struct error *err)
{
    if (!sandbox->node_address)
        return error_set(err, ERR_CONFLICT, "sandbox '%s' is still starting", sandbox->id);

    for (int wakes = 0; open_patiently(call, sandbox, request, out, err) < 0; wakes++) {
        if (err->code != ERR_PAUSED || request.leave_paused || wakes == MAX_WAKES)
            return -1;
        if (sandbox_wake(call, sandbox, err) < 0)
            return err->code == ERR_NOT_FOUND ? error_set(err, ERR_GONE, "%s", err->message) : -1;
    }
    return 0;
}
