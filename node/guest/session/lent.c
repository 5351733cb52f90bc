/* A session while a worker has it. */
#include <errno.h>
#include <poll.h>

#include "guest.h"
#include "session/private.h"
#include "wire/bulk.h"
#include "wire/guest.h"

static int flush_all(struct session *session, struct bytes tail, struct error *err)
{
    while ((tail = session_flush_with(session, tail)).len > 0 || session->out.len > 0)
        if (fd_wait(session->socket.fd, POLLOUT, NO_DEADLINE, err) < 0)
            return -1;
    return session->hung_up ? error_set(err, ERR_CLOSED, "the client has gone") : 0;
}

static void run_lent(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);
    struct error err;

    session_conclude(session, session->lent_to(session, session->request, &err) < 0 ? &err : NULL);
    session_flush(session); /* spares the client the wait for the loop */
}

static void take_back(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);

    session->lent_to = NULL;
    session_serve(session);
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

    while ((found = session_peek(session, arena, request, &size, err)) == 0 &&
           session_fill(session))
        continue;
    if (found < 0)
        return -1;
    if (found == 0 || !request_is_follow_up(*request)) {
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

static int stream_queued(struct session *session, struct bytes tail, struct error *err)
{
    enum step step;

    return flush_all(session, tail, err) < 0 ? -1 : check_not_cancelled(session, &step, err);
}

int session_stream(struct session *session, Guest__Reply *reply, struct error *err)
{
    session_send(session, reply);
    return stream_queued(session, (struct bytes){ "", 0 }, err);
}

int session_stream_data(struct session *session, struct bytes data, struct error *err)
{
    struct bulk_head head = bulk_head(BULK_DATA, data.len);

    buffer_append(&session->out, head.bytes, head.len);
    return stream_queued(session, data, err);
}

/* Passes on the bulk frames that come next, as far as they have come, from where they lie. */
static int take_bulk(struct session *session, chunk_taker *take, const void *context,
                     struct error *err)
{
    for (;;) {
        struct bytes input = { session->in.data, session->in.len }, body, data;
        int found = frame_find(input, GUEST_FRAME_MAX, &body, err);
        if (found == 0 && session_fill(session))
            continue;
        if (found <= 0 || !bulk_find(BULK_CHUNK, body, &data))
            return found < 0 ? -1 : 0;
        if (take(context, data, err) < 0)
            return -1;
        buffer_consume(&session->in, FRAME_HEADER_LEN + body.len);
    }
}

int session_take_chunks(struct session *session, chunk_taker *take, const void *context,
                        struct error *err)
{
    for (;;) {
        auto_arena struct arena arena = { 0 };
        const Guest__Request *request = NULL;
        enum step step;

        if (take_bulk(session, take, context, err) < 0 ||
            take_follow_up(session, &arena, &step, &request, err) < 0)
            return -1;
        if (step == STEP_MUST_WAIT)
            return error_set(err, ERR_INVALID, "another request came before the last chunk");
        if (step == STEP_NEEDS_INPUT && fd_wait(session->socket.fd, POLLIN, NO_DEADLINE, err) < 0)
            return -1;
        if (step != STEP_TAKEN || request->call_case != GUEST__REQUEST__CALL_CHUNK)
            continue;
        const Guest__Chunk *chunk = request->chunk;
        if (take(context, (struct bytes){ chunk->data.data, chunk->data.len }, err) < 0)
            return -1;
        if (!chunk->more)
            return 0;
    }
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
