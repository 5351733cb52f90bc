/* A session while the loop has it. */
#include <sys/socket.h>

#include "guest.h"
#include "session/private.h"

enum {
    GREETING_TIMEOUT_MS = 30000
};

void session_conclude(struct session *session, const struct error *failure)
{
    if (failure)
        session_queue_fault(session, failure);
    else
        session_queue(session, &session->reply);
    session->deferral = NULL;
    session->request = NULL;
    arena_release(&session->arena);
}

static void abandon(struct session *session, bool broken)
{
    if (session->deferral && session->deferral->abandon)
        session->deferral->abandon(session, broken);
}

static void destroy(struct session *session)
{
    abandon(session, !session->evicted);
    LIST_REMOVE(session, link);
    source_close(&session->socket);
    timer_stop(&session->turn);
    timer_stop(&session->greeting);
    buffer_release(&session->in);
    buffer_release(&session->out);
    arena_release(&session->arena);
    free(session);
}

static void follow_up(struct session *session, const Guest__Request *request)
{
    if (!session->deferral)
        return;
    if (request->call_case == GUEST__REQUEST__CALL_ACK && session->deferral->ack) {
        session->deferral->ack(session, request->ack);
    } else if (request->call_case == GUEST__REQUEST__CALL_CANCEL) {
        abandon(session, false);
        session_conclude(session, NULL);
    }
}

static void begin(struct session *session, const Guest__Request *request)
{
    struct error err;

    session->request = request;
    guest__reply__init(&session->reply);
    if (server_dispatch(session, request, &err) < 0)
        session_conclude(session, &err);
    else if (!session->lent_to && !session->deferral) /* a worker may be writing the latter */
        session_conclude(session, NULL);
}

static enum step take_frame(struct session *session)
{
    auto_arena struct arena arena = { 0 };
    const Guest__Request *request = NULL;
    struct error err;
    size_t size = 0;

    if (session->last_request)
        return STEP_MUST_WAIT;
    int found = session_peek(session, &arena, &request, &size, &err);
    if (found == 0)
        return STEP_NEEDS_INPUT;
    if (found < 0) {
        session_queue_fault(session, &err);
        session->last_request = true;
        return STEP_TAKEN;
    }

    bool busy = session->deferral || session->out.len > 0;
    if (busy && !request_is_follow_up(request))
        return STEP_MUST_WAIT;
    buffer_consume(&session->in, size);
    if (request_is_follow_up(request)) {
        follow_up(session, request);
    } else {
        session->arena = arena;
        arena = (struct arena){ 0 };
        begin(session, request);
    }
    return STEP_TAKEN;
}

static bool produce(struct session *session)
{
    return session->deferral && session->deferral->produce && session->out.len == 0 &&
           !session->hung_up && session->deferral->produce(session);
}

/* A pooled connection should not keep the memory of its largest transfer. */
static void slim(struct buffer *buffer)
{
    if (buffer->len == 0 && buffer->capacity > 4 * (size_t)SMALL_READ)
        buffer_release(buffer);
}

void session_serve(struct session *session)
{
    enum step step = STEP_TAKEN;

    while (!session->evicted && (step == STEP_TAKEN || produce(session))) {
        session_flush(session);
        step = take_frame(session);
        if (session->lent_to)
            return;
    }
    if (session->evicted || session->hung_up || (session->last_request && session->out.len == 0)) {
        destroy(session);
        return;
    }

    timer_stop(&session->turn);
    if (!session->deferral) {
        slim(&session->in);
        slim(&session->out);
    }
    source_want(&session->socket, (step == STEP_NEEDS_INPUT ? EPOLLIN : EPOLLRDHUP) |
                                      (session->out.len > 0 ? EPOLLOUT : 0));
}

static void on_socket(struct source *source, uint32_t events)
{
    struct session *session = CONTAINER_OF(source, struct session, socket);

    if (events & ~(uint32_t)EPOLLOUT)
        session_fill(session);
    session_serve(session);
}

static void on_turn(struct timer *timer)
{
    session_serve(CONTAINER_OF(timer, struct session, turn));
}

static void on_greeting_due(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, greeting);

    if (session->rank == RANK_STRANGER)
        destroy(session);
}

void session_open(struct guest *guest, int fd)
{
    struct session *session = xcalloc(1, sizeof(*session));

    session->guest = guest;
    session->rank = RANK_STRANGER;
    LIST_INSERT_HEAD(&guest->sessions, session, link);
    source_init(&session->socket, &guest->loop, fd, on_socket);
    source_want(&session->socket, EPOLLIN);
    timer_init(&session->turn, &guest->loop, on_turn);
    timer_init(&session->greeting, &guest->loop, on_greeting_due);
    timer_start(&session->greeting, GREETING_TIMEOUT_MS);
}

void session_evict_others(struct session *kept)
{
    struct session *session;

    LIST_FOREACH (session, &kept->guest->sessions, link) {
        if (session == kept)
            continue;
        session->evicted = true;
        if (session->lent_to)
            shutdown(session->socket.fd, SHUT_RDWR);
        else
            session_wake(session);
    }
}

void session_send(struct session *session, Guest__Reply *reply)
{
    reply->more = true;
    session_queue(session, reply);
}

void session_defer(struct session *session, const struct deferral *deferral, void *state)
{
    session->deferral = deferral;
    session->state = state;
}

void session_wake(struct session *session)
{
    if (!session->turn.armed)
        timer_start(&session->turn, 0);
}

void session_finish(struct session *session, const struct error *failure)
{
    session_conclude(session, failure);
    session_wake(session);
}

static void stop_waiting(struct session *session, UNUSED bool broken)
{
    LIST_REMOVE(session, wait_link);
}

void session_wait(struct session *session, struct session_list *waiters)
{
    static const struct deferral waiting = { .abandon = stop_waiting };

    LIST_INSERT_HEAD(waiters, session, wait_link);
    session_defer(session, &waiting, NULL);
}

void session_finish_all(struct session_list *waiters, const struct error *failure)
{
    struct session *session;

    LIST_FOREACH (session, waiters, wait_link)
        session_finish(session, failure);
    LIST_INIT(waiters);
}

int session_take_socket(struct session *session, struct buffer *unread)
{
    *unread = session->in;
    session->in = (struct buffer){ 0 };
    session->evicted = true;
    source_want(&session->socket, 0);
    return fd_take(&session->socket.fd);
}
