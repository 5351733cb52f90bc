#include "session.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "guest.h"
#include "wire/frame.h"
#include "wire/guest.h"

enum {
    GREETING_MAX = 1024,
    GREETING_TIMEOUT_MS = 30000,
    SMALL_READ = 16 * 1024,
    LARGE_READ = GUEST_DATA_MAX + SMALL_READ,
};

/* Reads what there is, and says whether there was any. */
static bool fill(struct session *session)
{
    size_t room = session->in.len >= SMALL_READ ? LARGE_READ : SMALL_READ;
    ssize_t got = recv(session->socket.fd, buffer_reserve(&session->in, room), room, 0);

    if (got > 0)
        buffer_commit(&session->in, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        session->hung_up = true;
    return got > 0;
}

/* Writes what the socket takes. */
static void flush(struct session *session)
{
    if (session->out.len == 0)
        return;

    ssize_t sent = send(session->socket.fd, session->out.data, session->out.len, MSG_NOSIGNAL);
    if (sent >= 0) {
        buffer_consume(&session->out, (size_t)sent);
    } else if (errno != EAGAIN) {
        fill(session); /* a Cancel may have come before the connection broke */
        session->hung_up = true;
        buffer_release(&session->out);
    }
}

static void queue_reply(struct session *session, const Guest__Reply *reply)
{
    struct error err;

    if (frame_append(&session->out, &reply->base, &err) < 0)
        session->hung_up = true; /* better than a stream with a gap */
}

static void queue_fault(struct session *session, const struct error *failure)
{
    Wire__Fault fault = fault_of_error(failure);
    Guest__Reply reply = GUEST__REPLY__INIT;

    reply.fault = &fault;
    queue_reply(session, &reply);
}

/* The first frame in the input and its size: 1, 0 while it is incomplete, or -1. */
static int peek(struct session *session, struct arena *arena, const Guest__Request **request,
                size_t *size, struct error *err)
{
    size_t max_len = session->rank == RANK_STRANGER ? GREETING_MAX : GUEST_FRAME_MAX;
    struct bytes body;

    int found =
        frame_find((struct bytes){ session->in.data, session->in.len }, max_len, &body, err);
    if (found <= 0)
        return found;
    *request = message_unpack(arena, &guest__request__descriptor, body, err);
    *size = FRAME_HEADER_LEN + body.len;
    return *request ? 1 : -1;
}

static bool is_follow_up(const Guest__Request *request)
{
    return request->call_case == GUEST__REQUEST__CALL_ACK ||
           request->call_case == GUEST__REQUEST__CALL_CANCEL ||
           request->call_case == GUEST__REQUEST__CALL_CHUNK;
}

static void conclude(struct session *session, const struct error *failure)
{
    if (failure)
        queue_fault(session, failure);
    else
        queue_reply(session, &session->reply);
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
        conclude(session, NULL);
    }
}

static void begin(struct session *session, const Guest__Request *request)
{
    struct error err;

    session->request = request;
    guest__reply__init(&session->reply);
    if (server_dispatch(session, request, &err) < 0)
        conclude(session, &err);
    else if (!session->deferral && !session->lent_to)
        conclude(session, NULL);
}

enum step {
    STEP_TAKEN,
    STEP_NEEDS_INPUT,
    STEP_MUST_WAIT
};

static enum step take_frame(struct session *session)
{
    auto_arena struct arena arena = { 0 };
    const Guest__Request *request = NULL;
    struct error err;
    size_t size = 0;

    if (session->last_request)
        return STEP_MUST_WAIT;
    int found = peek(session, &arena, &request, &size, &err);
    if (found == 0)
        return STEP_NEEDS_INPUT;
    if (found < 0) {
        queue_fault(session, &err);
        session->last_request = true;
        return STEP_TAKEN;
    }

    bool busy = session->deferral || session->out.len > 0;
    if (busy && !is_follow_up(request))
        return STEP_MUST_WAIT;
    buffer_consume(&session->in, size);
    if (is_follow_up(request)) {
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

/* Does all that can be done without blocking. */
static void serve(struct session *session)
{
    enum step step = STEP_TAKEN;

    while (!session->evicted && (step == STEP_TAKEN || produce(session))) {
        flush(session);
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
        fill(session);
    serve(session);
}

static void on_turn(struct timer *timer)
{
    serve(CONTAINER_OF(timer, struct session, turn));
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
    queue_reply(session, reply);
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
    conclude(session, failure);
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

static int flush_all(struct session *session, struct error *err)
{
    for (flush(session); session->out.len > 0; flush(session))
        if (fd_wait(session->socket.fd, POLLOUT, NO_DEADLINE, err) < 0)
            return -1;
    return session->hung_up ? error_set(err, ERR_CLOSED, "the client has gone") : 0;
}

static void run_lent(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);
    struct error err;

    conclude(session, session->lent_to(session, session->request, &err) < 0 ? &err : NULL);
    flush(session); /* spares the client the wait for the loop */
}

static void take_back(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);

    session->lent_to = NULL;
    serve(session);
}

int session_lend(struct session *session, request_handler *handler, struct error *err)
{
    source_want(&session->socket, 0);
    timer_stop(&session->turn);
    session->task = (struct task){ .run = run_lent, .done = take_back };
    session->lent_to = handler;
    if (workers_submit(&session->guest->workers, &session->task, err) < 0) {
        session->lent_to = NULL;
        return -1;
    }
    return 0;
}

/* Takes the next follow-up that has come. A request that was sent ahead stays where it is. */
static int take_follow_up(struct session *session, struct arena *arena, enum step *step,
                          const Guest__Request **request, struct error *err)
{
    size_t size = 0;
    int found;

    while ((found = peek(session, arena, request, &size, err)) == 0 && fill(session))
        continue;
    if (found < 0)
        return -1;
    if (found == 0 || !is_follow_up(*request)) {
        *step = found ? STEP_MUST_WAIT : STEP_NEEDS_INPUT;
        return session->hung_up ? error_set(err, ERR_CLOSED, "the client has gone") : 0;
    }

    buffer_consume(&session->in, size);
    *step = STEP_TAKEN;
    if ((*request)->call_case == GUEST__REQUEST__CALL_CANCEL)
        return error_set(err, ERR_CANCELLED, "cancelled");
    return 0;
}

static int check_not_cancelled(struct session *session, enum step *step, struct error *err)
{
    do {
        auto_arena struct arena arena = { 0 };
        const Guest__Request *ignored = NULL;
        if (take_follow_up(session, &arena, step, &ignored, err) < 0)
            return -1;
    } while (*step == STEP_TAKEN);
    return 0;
}

int session_stream(struct session *session, Guest__Reply *reply, struct error *err)
{
    enum step step;

    session_send(session, reply);
    if (flush_all(session, err) < 0)
        return -1;
    return check_not_cancelled(session, &step, err);
}

const Guest__Chunk *session_next_chunk(struct session *session, struct arena *arena,
                                       struct error *err)
{
    const Guest__Request *request = NULL;
    enum step step;

    while (take_follow_up(session, arena, &step, &request, err) == 0) {
        if (step == STEP_TAKEN && request->call_case == GUEST__REQUEST__CALL_CHUNK)
            return request->chunk;
        if (step == STEP_MUST_WAIT) {
            error_format(err, ERR_INVALID, "another request came before the last chunk");
            break;
        }
        if (step == STEP_NEEDS_INPUT && fd_wait(session->socket.fd, POLLIN, NO_DEADLINE, err) < 0)
            break;
    }
    return NULL;
}

int session_await(struct session *session, int fd, struct error *err)
{
    enum step step;

    while (check_not_cancelled(session, &step, err) == 0) {
        struct pollfd fds[] = {
            { .fd = fd, .events = POLLIN },
            { .fd = session->socket.fd, .events = step == STEP_MUST_WAIT ? POLLRDHUP : POLLIN },
        };
        if (poll(fds, ARRAY_LEN(fds), -1) < 0 && errno != EINTR)
            return error_system(err, "poll");
        if (fds[0].revents)
            return 0;
        if (fds[1].revents && step == STEP_MUST_WAIT)
            session->hung_up = true;
    }
    return -1;
}
