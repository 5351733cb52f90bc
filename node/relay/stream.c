/* The life of one stream: read its Open, wait for its route, greet the guest, move bytes. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <utlist.h>

#include "base/log_fields.h"
#include "base/text.h"
#include "base/thread.h"
#include "metrics/metric.h"
#include "relay/dialogue.h"
#include "relay/internal.h"

#define MAX_OPEN_LEN (2 * KIB)
#define OPEN_TIMEOUT_MS 10000
#define JOIN_TIMEOUT_MS 55000 /* the SDKs give up after 60 s */
#define LINGER_MS 30000
/* A snapshot may reset a connection that is being greeted. */
#define MAX_DIALS 3

enum phase {
    PHASE_OPENING,
    PHASE_HELD,
    PHASE_GREETING,
    PHASE_JOINED,
    PHASE_LEAVING, /* sends its last frame, then waits for the client to hang up */
    PHASE_ENDED,
};

struct stream {
    struct relay *relay;
    enum phase phase;
    int64_t deadline;
    struct watch client, guest;
    struct buffer inbox, outbox;
    struct flow upward, downward; /* to the guest, and from it */

    /* Until it has shown a ticket. */
    struct seat seat;
    int outer_fd; /* under TLS, a copy of the socket that the bridge has */

    struct route *route;
    uint16_t port; /* 0: the guest itself */
    bool is_passive;
    unsigned dials, replies_due;
    uint64_t epoch;
    char instance_id[INSTANCE_ID_SIZE];
    char request_id[32], sandbox_id[64]; /* for the log */

    struct stream *prev, *next;
    struct stream *prev_of_route, *next_of_route;
};

static struct metric openings = { { METRIC_COUNTER,
                                    "paddock_node_streams_total",
                                    "Streams that APIs have asked for, to a guest or a port.",
                                    { "outcome" } } };
static _Atomic int64_t open_streams;

void relay_expose(struct buffer *out)
{
    metric_expose(out, &openings);
    expose_gauge(out, "paddock_node_open_streams", "Connections that APIs have open to it.",
                 (double)open_streams);
}

/* `refusal` is NULL for one that is let through. A closed or sleeping port is everyday life. */
static void tally(const struct stream *stream, const struct error *refusal)
{
    metric_add(&openings, LABELS(refusal ? error_form(refusal->code)->name : "ok"), 1);
    bool is_usual = !refusal || refusal->code == ERR_PORT_CLOSED || refusal->code == ERR_PAUSED;
    log_with(is_usual ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN,
             LOG_FIELDS({ "request_id", stream->request_id }, { "sandbox_id", stream->sandbox_id }),
             "%s%s", refusal ? "refused a stream: " : "opened a stream",
             refusal ? refusal->message : "");
}

static void set_deadline(struct stream *stream, int64_t timeout_ms)
{
    stream->deadline = deadline_in(timeout_ms);
    relay_sweep_soon(stream->relay);
}

static void enter(struct stream *stream, enum phase phase)
{
    stream->phase = phase;
    buffer_release(&stream->inbox);
    buffer_release(&stream->outbox);
}

static void leave_route(struct stream *stream)
{
    watch_end(stream->relay, &stream->guest);
    struct route *route = TAKE(stream->route);
    if (route) {
        DL_DELETE2(route->streams, stream, prev_of_route, next_of_route);
        route_uncount_stream(route, stream->is_passive);
    }
}

static void leave_strangers(struct stream *stream)
{
    crowd_leave(&stream->relay->strangers, &stream->seat);
    fd_release(&stream->outer_fd);
}

static void end(struct stream *stream)
{
    struct relay *relay = stream->relay;
    /* A bridge would stay for as long as the stranger goes on sending. */
    if (stream->outer_fd >= 0)
        shutdown(stream->outer_fd, SHUT_RDWR);
    leave_strangers(stream);
    leave_route(stream);
    watch_end(relay, &stream->client);
    flow_abandon(&stream->upward);
    flow_abandon(&stream->downward);
    enter(stream, PHASE_ENDED);
    open_streams--;
    DL_DELETE(relay->streams, stream);
    LL_PREPEND(relay->dead_streams, stream);
}

/* With a reset where the socket has such a thing, so that no peer takes it for a clean end. */
static void cut(struct stream *stream)
{
    const struct linger at_once = { .l_onoff = 1 };
    setsockopt(stream->client.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    if (stream->guest.fd >= 0)
        setsockopt(stream->guest.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    end(stream);
}

/* ---- Leaving ---- */

/* Closing with unread input would reset the connection, and could destroy the answer. */
static void continue_leaving(struct stream *stream)
{
    struct error err;
    int sent = dialogue_send(stream->client.fd, &stream->outbox, &err);
    if (sent > 0)
        shutdown(stream->client.fd, SHUT_WR);

    char unwanted[16 * KIB];
    ssize_t got = recv(stream->client.fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
    if (sent < 0 || (sent > 0 && got == 0))
        end(stream);
    else if (got > 0)
        watch_again(stream->relay, &stream->client);
}

static void leave_with(struct stream *stream, const Stream__Opened *opened)
{
    leave_route(stream);
    enter(stream, PHASE_LEAVING);
    set_deadline(stream, LINGER_MS);
    if (frame_append(&stream->outbox, &opened->base, &(struct error){ 0 }) < 0)
        end(stream);
    else
        continue_leaving(stream);
}

static void refuse(struct stream *stream, const struct error *why)
{
    /* Without an Open it is no stream, but a probe of the port or a client that gave up. */
    if (stream->phase != PHASE_OPENING || why->code != ERR_CLOSED)
        tally(stream, why);
    Wire__Fault fault = fault_of_error(why);
    Stream__Opened opened = STREAM__OPENED__INIT;
    opened.fault = &fault;
    leave_with(stream, &opened);
}

/* ---- Moving bytes ---- */

/* Returns false if the stream was cut. */
static bool pump(struct stream *stream, struct flow *flow, struct watch *from, struct watch *to)
{
    enum flow_result result = flow_pump(flow, from->fd, to->fd, &stream->relay->pipes);
    if (result == FLOW_YIELDS)
        watch_again(stream->relay, from);
    if (result == FLOW_BROKEN)
        cut(stream);
    return result != FLOW_BROKEN;
}

static void continue_joined(struct stream *stream, struct watch *side, uint32_t events)
{
    bool is_client = side == &stream->client;
    struct watch *other = is_client ? &stream->guest : &stream->client;
    struct flow *from_side = is_client ? &stream->upward : &stream->downward;
    struct flow *to_side = is_client ? &stream->downward : &stream->upward;

    /* What a side sent before it hung up is still delivered, for as long as that gets on. */
    bool hung_up = events & (EPOLLHUP | EPOLLERR);
    if (hung_up)
        flow_abandon(to_side);
    if (hung_up || stream->deadline != NO_DEADLINE)
        set_deadline(stream, LINGER_MS);

    if ((hung_up || (events & EPOLLIN)) && !pump(stream, from_side, side, other))
        return;
    if ((events & EPOLLOUT) && to_side->is_stalled && !pump(stream, to_side, other, side))
        return;
    if (stream->upward.has_ended && stream->downward.has_ended)
        end(stream);
}

static void join(struct stream *stream)
{
    Stream__Opened opened = STREAM__OPENED__INIT;
    opened.instance_id = stream->instance_id;
    struct error err;
    /* The first bytes on a socket always fit. */
    if (frame_send(stream->client.fd, &opened.base, clock_steady_ms(), &err) < 0) {
        end(stream);
        return;
    }
    tally(stream, NULL);
    enter(stream, PHASE_JOINED);
    stream->deadline = NO_DEADLINE;
    if (pump(stream, &stream->upward, &stream->client, &stream->guest))
        continue_joined(stream, &stream->guest, EPOLLIN);
}

/* ---- Greeting ---- */

static void queue_greeting(struct stream *stream, const char *secret)
{
    dialogue_queue_greeting(&stream->outbox, secret, stream->port != 0);
    stream->replies_due = 1;
    if (stream->port == 0)
        return;

    Guest__Dial dial = GUEST__DIAL__INIT;
    dial.port = stream->port;
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_DIAL;
    request.dial = &dial;
    dialogue_queue(&stream->outbox, &request);
    stream->replies_due++;
}

/* Starts, or starts over, on the way to the guest. */
static void dial_guest(struct stream *stream)
{
    watch_end(stream->relay, &stream->guest);
    enter(stream, PHASE_HELD);

    struct guest_line line;
    struct error err;
    int dialled = route_dial(stream->route, &line, &err);
    if (dialled == 0)
        return;
    if (dialled < 0 || watch_begin(stream->relay, &stream->guest, line.fd, &err) < 0) {
        refuse(stream, &err);
        return;
    }
    stream->phase = PHASE_GREETING;
    stream->dials++;
    stream->epoch = line.epoch;
    text_copy(stream->instance_id, sizeof stream->instance_id, line.instance_id);
    queue_greeting(stream, line.secret);
}

/* The guest's own code is not passed on: it could claim to be paused, or gone. */
static int check_reply(const struct stream *stream, const Guest__Reply *reply, struct error *err)
{
    if (!reply->fault)
        return 0;
    if (stream->port != 0 && reply->fault->code == ERR_PORT_CLOSED)
        return error_set(err, ERR_PORT_CLOSED, "nothing listens on port %u", stream->port);
    return error_set(err, ERR_UNAVAILABLE, "%s", guest_words(reply->fault->message).text);
}

/* Returns 1 once the guest has agreed, 0 to wait, or -1. */
static int exchange_greetings(struct stream *stream, struct error *err)
{
    int progress = dialogue_send(stream->guest.fd, &stream->outbox, err);
    while (progress > 0 && stream->replies_due > 0) {
        auto_arena struct arena arena = { 0 };
        Guest__Reply *reply;
        progress = dialogue_receive_reply(stream->guest.fd, &stream->inbox, &arena, &reply, err);
        if (progress > 0 && check_reply(stream, reply, err) < 0)
            return -1;
        stream->replies_due -= progress > 0;
    }
    return progress;
}

static void continue_greeting(struct stream *stream)
{
    struct error err;
    int progress = exchange_greetings(stream, &err);
    if (progress == 0)
        return;

    bool is_stale = stream->epoch != route_epoch(stream->route);
    if (is_stale || (progress < 0 && err.code == ERR_CLOSED && stream->dials < MAX_DIALS)) {
        dial_guest(stream);
    } else if (progress > 0) {
        join(stream);
    } else {
        if (err.code != ERR_PORT_CLOSED)
            error_format(&err, ERR_UNAVAILABLE, "the sandbox does not answer: %s", err.message);
        refuse(stream, &err);
    }
}

/* ---- Opening ---- */

static const Stream__Ticket *read_ticket(struct stream *stream, struct bytes frame,
                                         struct arena *arena, struct error *err)
{
    const Stream__Open *open = message_unpack(arena, &stream__open__descriptor, frame, err);
    if (!open)
        return NULL;
    text_copy(stream->request_id, sizeof stream->request_id, open->request_id);

    struct relay *relay = stream->relay;
    uint8_t key[TICKET_KEY_LEN];
    pthread_mutex_lock(&relay->lock);
    bool has_key = relay->has_key;
    memcpy(key, relay->key, sizeof key);
    pthread_mutex_unlock(&relay->lock);
    if (!has_key) {
        error_format(err, ERR_UNAVAILABLE, "no scheduler has greeted the node yet");
        return NULL;
    }

    const Stream__Ticket *ticket = ticket_verify(open, key, relay->config.node_id, arena, err);
    if (ticket)
        text_copy(stream->sandbox_id, sizeof stream->sandbox_id, ticket->sandbox_id);
    return ticket;
}

static int enter_route(struct stream *stream, struct route *route, const Stream__Ticket *ticket,
                       struct error *err)
{
    if (ticket->purpose == STREAM__PURPOSE__PORT) {
        if (ticket->port == 0 || ticket->port > UINT16_MAX)
            return error_set(err, ERR_INVALID, "%u is not a port", ticket->port);
        stream->port = ticket->port;
    } else if (ticket->purpose != STREAM__PURPOSE__GUEST) {
        return error_set(err, ERR_UNSUPPORTED, "the node knows no purpose %d", ticket->purpose);
    }
    if (route_count_stream(route, ticket->passive, err) < 0)
        return -1;
    stream->is_passive = ticket->passive;
    stream->route = route;
    stream->upward.loans = stream->downward.loans = &route->pipe_count;
    DL_APPEND2(route->streams, stream, prev_of_route, next_of_route);
    return 0;
}

static void continue_opening(struct stream *stream)
{
    struct bytes frame;
    struct error err;
    int received = dialogue_receive(stream->client.fd, &stream->inbox, MAX_OPEN_LEN, &frame, &err);
    if (received == 0)
        return;

    auto_arena struct arena arena = { 0 };
    const Stream__Ticket *ticket = received > 0 ? read_ticket(stream, frame, &arena, &err) : NULL;
    if (ticket)
        leave_strangers(stream);
    struct route *route = ticket ? route_find(stream->relay, ticket, &err) : NULL;
    if (route && ticket->purpose == STREAM__PURPOSE__METRICS) {
        Stream__Opened opened = STREAM__OPENED__INIT;
        monitor_report(route, &opened, &arena);
        leave_with(stream, &opened);
    } else if (route && enter_route(stream, route, ticket, &err) == 0) {
        set_deadline(stream, JOIN_TIMEOUT_MS);
        dial_guest(stream);
    } else {
        refuse(stream, &err);
    }
}

/* ---- Events ---- */

static void on_client(struct watch *watch, uint32_t events)
{
    struct stream *stream = CONTAINER_OF(watch, struct stream, client);
    if (stream->phase == PHASE_JOINED)
        continue_joined(stream, watch, events);
    else if (stream->phase == PHASE_OPENING)
        continue_opening(stream);
    else if (stream->phase == PHASE_LEAVING)
        continue_leaving(stream);
    else if (events & (EPOLLHUP | EPOLLERR))
        end(stream);
}

static void on_guest(struct watch *watch, uint32_t events)
{
    struct stream *stream = CONTAINER_OF(watch, struct stream, guest);
    if (stream->phase == PHASE_JOINED)
        continue_joined(stream, watch, events);
    else
        continue_greeting(stream);
}

/* Takes `fd` over, also on failure. */
static int admit_stranger(struct stream *stream, int fd, struct error *err)
{
    struct relay *relay = stream->relay;
    if (relay->config.tls) {
        stream->outer_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (tls_accept(relay->config.tls, fd, &fd, err) < 0)
            return -1;
    }
    if (watch_begin(relay, &stream->client, fd, err) < 0)
        return -1;
    crowd_enter(&relay->strangers, &stream->seat, stream->outer_fd >= 0 ? stream->outer_fd : fd);
    return 0;
}

void stream_accept(struct relay *relay, int fd)
{
    struct stream *stream = xmalloc(sizeof *stream);
    *stream = (struct stream){
        .relay = relay, .client = { -1, on_client }, .guest = { -1, on_guest }, .outer_fd = -1
    };
    DL_APPEND(relay->streams, stream);
    open_streams++;
    set_deadline(stream, OPEN_TIMEOUT_MS);

    struct error err;
    if (admit_stranger(stream, fd, &err) < 0) {
        log_warn("accept a stream: %s", err.message);
        end(stream);
    }
}

void streams_follow_route(struct route *route)
{
    uint64_t epoch = route_epoch(route);
    for (struct stream *stream = route->streams, *next; stream; stream = next) {
        next = stream->next_of_route;
        if (stream->phase == PHASE_JOINED && stream->epoch != epoch)
            cut(stream);
        else if (stream->phase == PHASE_HELD || stream->epoch != epoch)
            dial_guest(stream);
    }
}

static void expire(struct stream *stream)
{
    if (stream->phase != PHASE_HELD && stream->phase != PHASE_GREETING) {
        cut(stream);
        return;
    }
    struct error err;
    error_format(&err, ERR_TIMEOUT, "the sandbox %s for %d s",
                 stream->phase == PHASE_HELD ? "has been busy" : "has not answered",
                 JOIN_TIMEOUT_MS / 1000);
    refuse(stream, &err);
}

void streams_expire(struct relay *relay, int64_t now)
{
    struct stream *stream, *next;
    DL_FOREACH_SAFE (relay->streams, stream, next) {
        if (stream->deadline <= now)
            expire(stream);
        else if (stream->deadline != NO_DEADLINE)
            relay_sweep_soon(relay);
    }
}

void streams_bury(struct relay *relay)
{
    struct stream *stream, *next;
    LL_FOREACH_SAFE (relay->dead_streams, stream, next)
        free(stream);
    relay->dead_streams = NULL;
}

void streams_end_all(struct relay *relay)
{
    while (relay->streams)
        cut(relay->streams);
}
