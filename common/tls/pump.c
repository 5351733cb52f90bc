#include "tls/pump.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/memory.h"

#define BLOCK_SIZE (64 * KIB)
/* Once either side has gone, what it had sent is delivered for as long as that gets on. */
#define LINGER_MS 30000
#define DRAIN_MS 5000
#define STEPS_PER_TURN 16

struct lane {
    char *data;
    size_t start, end;
    bool is_dry;    /* its source has no more */
    bool has_ended; /* and that was passed on */
};

struct pump {
    gnutls_session_t session;
    int plain, secure;
    bool drains;
    bool plain_is_gone, secure_is_gone, has_hung_up;
    struct lane out, in;
};

static bool holds(const struct lane *lane)
{
    return lane->start < lane->end;
}

static bool must_wait(ssize_t status)
{
    return status < 0 && !gnutls_error_is_fatal((int)status);
}

static ssize_t as_tls_status(ssize_t result)
{
    return result >= 0 ? result : errno == EAGAIN ? GNUTLS_E_AGAIN : GNUTLS_E_PREMATURE_TERMINATION;
}

static ssize_t send_out(struct pump *pump)
{
    const struct lane *lane = &pump->out;
    const char *data = lane->data + lane->start;
    size_t len = lane->end - lane->start;
    if (pump->session)
        return lane->is_dry ? gnutls_bye(pump->session, GNUTLS_SHUT_WR)
                            : gnutls_record_send(pump->session, data, len);
    return as_tls_status(lane->is_dry ? shutdown(pump->secure, SHUT_WR)
                                      : send(pump->secure, data, len, MSG_NOSIGNAL));
}

static ssize_t receive_in(struct pump *pump, char *data, size_t capacity)
{
    return pump->session ? gnutls_record_recv(pump->session, data, capacity)
                         : as_tls_status(recv(pump->secure, data, capacity, 0));
}

/* These two return whether they got any further. */

static bool step_out(struct pump *pump)
{
    struct lane *lane = &pump->out;
    if (lane->has_ended)
        return false;
    if (!holds(lane) && !lane->is_dry) {
        ssize_t got = recv(pump->plain, lane->data, BLOCK_SIZE, 0);
        if (got < 0 && errno == EAGAIN)
            return false;
        lane->start = 0;
        lane->end = MAX(got, 0);
        lane->is_dry = got <= 0;
    }

    ssize_t sent = send_out(pump);
    if (must_wait(sent))
        return false;
    lane->start += MAX(sent, 0);
    lane->has_ended = lane->is_dry || sent < 0;
    if (sent < 0 && !pump->drains)
        shutdown(pump->plain, SHUT_RD);
    return true;
}

static bool fill_in(struct pump *pump)
{
    struct lane *lane = &pump->in;
    lane->start = lane->end = 0;
    while (lane->end < BLOCK_SIZE && !lane->is_dry) {
        ssize_t got = receive_in(pump, lane->data + lane->end, BLOCK_SIZE - lane->end);
        if (must_wait(got))
            break;
        lane->end += MAX(got, 0);
        lane->is_dry = got <= 0;
        pump->secure_is_gone |= got < 0;
    }
    return lane->end > 0 || lane->is_dry;
}

static bool step_in(struct pump *pump)
{
    struct lane *lane = &pump->in;
    if (lane->has_ended || (!holds(lane) && !fill_in(pump)))
        return false;
    if (!holds(lane)) {
        lane->has_ended = true;
        shutdown(pump->plain, SHUT_WR);
        return true;
    }

    /* With nobody to take it, input is still read: closing on it would reset the connection. */
    ssize_t sent =
        send(pump->plain, lane->data + lane->start, lane->end - lane->start, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return false;
    lane->start = sent < 0 ? lane->end : lane->start + sent;
    return true;
}

static bool is_over(struct pump *pump)
{
    if (pump->plain_is_gone && pump->out.has_ended && !pump->has_hung_up) {
        shutdown(pump->secure, SHUT_WR);
        pump->has_hung_up = true;
    }
    return pump->in.has_ended && (pump->out.has_ended || pump->secure_is_gone);
}

static short plain_events(const struct pump *pump)
{
    bool wants_more = !pump->out.has_ended && !pump->out.is_dry && !holds(&pump->out);
    return (short)((wants_more ? POLLIN : 0) | (holds(&pump->in) ? POLLOUT : 0));
}

static short secure_events(const struct pump *pump)
{
    bool has_output = !pump->out.has_ended && (pump->out.is_dry || holds(&pump->out));
    int input = pump->in.has_ended ? POLLRDHUP : holds(&pump->in) ? 0 : POLLIN;
    return (short)(input | (has_output ? POLLOUT : 0));
}

/* Returns false if it is time to give up. */
static bool await_sockets(struct pump *pump, int stop_fd, bool is_busy)
{
    struct pollfd fds[] = {
        { stop_fd, POLLIN },
        { pump->plain_is_gone ? -1 : pump->plain, plain_events(pump) },
        { pump->secure_is_gone ? -1 : pump->secure, secure_events(pump) },
    };
    bool lingers = pump->plain_is_gone || pump->secure_is_gone;
    int ready = poll(fds, ARRAY_LEN(fds), is_busy ? 0 : lingers ? LINGER_MS : -1);
    pump->plain_is_gone |= fds[1].revents & (POLLHUP | POLLERR);
    pump->secure_is_gone |= fds[2].revents & (POLLHUP | POLLERR | POLLRDHUP);
    return !fds[0].revents && (ready != 0 || is_busy);
}

static void drain(int plain, char *block)
{
    int64_t deadline = deadline_in(DRAIN_MS);
    shutdown(plain, SHUT_WR);
    while (deadline_left_ms(deadline) > 0 &&
           fd_wait(plain, POLLIN, deadline, &(struct error){ 0 }) == 0 &&
           recv(plain, block, BLOCK_SIZE, 0) > 0)
        continue;
}

void pump_run(gnutls_session_t session, int secure, int plain, int stop_fd, bool drains)
{
    auto_free char *blocks = xmalloc(2 * BLOCK_SIZE);
    struct pump *pump = &(struct pump){
        session, plain, secure, drains, .out.data = blocks, .in.data = blocks + BLOCK_SIZE
    };
    bool is_busy;
    do {
        int steps = 0;
        do {
            is_busy = step_out(pump);
            is_busy |= step_in(pump);
        } while (is_busy && ++steps < STEPS_PER_TURN);
    } while (!is_over(pump) && await_sockets(pump, stop_fd, is_busy));
    if (drains)
        drain(plain, blocks);
}
