/* Between a session's socket and its buffers. */
#include <errno.h>
#include <sys/socket.h>

#include "session/private.h"
#include "wire/frame.h"
#include "wire/guest.h"

enum {
    GREETING_MAX = 1024,
    LARGE_READ = GUEST_DATA_MAX + SMALL_READ
};

bool session_fill(struct session *session)
{
    struct bytes input = { session->in.data, session->in.len };
    size_t most = session->rank == RANK_STRANGER ? SMALL_READ : LARGE_READ;
    size_t room = frame_read_size(input, SMALL_READ, most);
    ssize_t got = recv(session->socket.fd, buffer_reserve(&session->in, room), room, 0);

    if (got > 0)
        buffer_commit(&session->in, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        session->hung_up = true;
    return got > 0;
}

struct bytes session_flush_with(struct session *session, struct bytes tail)
{
    struct iovec parts[] = { { session->out.data, session->out.len },
                             { (void *)tail.data, tail.len } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    ssize_t sent = sendmsg(session->socket.fd, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return tail;
    if (sent < 0) {
        session_fill(session); /* a Cancel may have come before the connection broke */
        session->hung_up = true;
        buffer_release(&session->out);
        return (struct bytes){ 0 };
    }
    size_t of_queue = MIN((size_t)sent, session->out.len);
    buffer_consume(&session->out, of_queue);
    return bytes_after(tail, (size_t)sent - of_queue);
}

void session_flush(struct session *session)
{
    if (session->out.len > 0)
        session_flush_with(session, (struct bytes){ "", 0 });
}

void session_queue(struct session *session, const Guest__Reply *reply)
{
    struct error err;

    if (frame_append(&session->out, &reply->base, &err) < 0)
        session->hung_up = true; /* better than a stream with a gap */
}

void session_queue_fault(struct session *session, const struct error *failure)
{
    Wire__Fault fault = fault_of_error(failure);
    Guest__Reply reply = GUEST__REPLY__INIT;

    reply.fault = &fault;
    session_queue(session, &reply);
}

int session_peek(struct session *session, struct arena *arena, const Guest__Request **request,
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

bool request_is_follow_up(const Guest__Request *request)
{
    return request->call_case == GUEST__REQUEST__CALL_ACK ||
           request->call_case == GUEST__REQUEST__CALL_CANCEL ||
           request->call_case == GUEST__REQUEST__CALL_CHUNK;
}
