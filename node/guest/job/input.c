#include "job/input.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"

enum {
    QUEUE_COMFORT = 256 * 1024,  /* above this, a sender waits for its answer */
    QUEUE_MAX = 8 * 1024 * 1024, /* for senders that give up waiting and send more */
    SENDERS_MAX = 64,
    SENDER_ID_MAX = 64,
};

struct sender {
    char id[SENDER_ID_MAX + 1];
    uint64_t accepted;
};

static int fail_closed(struct error *err)
{
    return error_set(err, ERR_CONFLICT, "the command's standard input is not open");
}

void input_shut(struct input *input)
{
    struct error err;

    fail_closed(&err);
    session_finish_all(&input->waiters, &err);
    source_close(&input->pipe);
    buffer_release(&input->queue);
}

void input_release(struct input *input)
{
    input_shut(input);
    free(input->senders);
}

/* Fails if the job has closed its end. */
static int feed(struct input *input)
{
    if (input->queue.len > 0) {
        ssize_t sent = write(input->pipe.fd, input->queue.data, input->queue.len);
        if (sent < 0 && errno != EAGAIN) {
            input_shut(input);
            return -1;
        }
        buffer_consume(&input->queue, (size_t)MAX(sent, 0));
    }
    if (input->queue.len <= QUEUE_COMFORT)
        session_finish_all(&input->waiters, NULL);
    if (input->queue.len == 0 && input->closing)
        input_shut(input);
    source_want(&input->pipe, input->queue.len > 0 ? EPOLLOUT : 0);
    return 0;
}

static void on_writable(struct source *source, uint32_t events)
{
    struct input *input = CONTAINER_OF(source, struct input, pipe);

    if (events & (EPOLLHUP | EPOLLERR))
        input_shut(input);
    else
        feed(input);
}

void input_init(struct input *input, struct loop *loop, int fd)
{
    *input = (struct input){ 0 };
    source_init(&input->pipe, loop, fd, on_writable);
}

/* Moves the sender to the front, making room for a new one by forgetting the least recent. */
static struct sender *recall_sender(struct input *input, const char *id)
{
    struct sender sender = { 0 };
    size_t at = 0;

    while (at < input->sender_count && !text_equal(input->senders[at].id, id))
        at++;
    if (at < input->sender_count) {
        sender = input->senders[at];
    } else {
        text_copy(sender.id, sizeof(sender.id), id);
        input->sender_count = MIN(input->sender_count + 1, SENDERS_MAX);
        input->senders = xreallocarray(input->senders, input->sender_count, sizeof(sender));
        at = input->sender_count - 1;
    }
    memmove(input->senders + 1, input->senders, at * sizeof(sender));
    input->senders[0] = sender;
    return input->senders;
}

int input_accept(struct input *input, struct session *session, const Guest__Input *request,
                 struct error *err)
{
    struct sender nameless = { .accepted = request->offset };

    if (strlen(request->sender) > SENDER_ID_MAX)
        return error_set(err, ERR_INVALID, "a sender's id is limited to %d bytes", SENDER_ID_MAX);
    struct sender *sender = *request->sender ? recall_sender(input, request->sender) : &nameless;
    if (request->offset > sender->accepted)
        return error_set(err, ERR_INVALID, "input at offset %" PRIu64 " skips from %" PRIu64,
                         request->offset, sender->accepted);

    size_t known = MIN(sender->accepted - request->offset, request->data.len);
    size_t fresh = request->data.len - known;
    if (fresh > 0) {
        if (input->pipe.fd < 0 || input->closing)
            return fail_closed(err);
        if (input->queue.len + fresh > QUEUE_MAX)
            return error_set(err, ERR_LIMIT, "the command is not reading its standard input");
        buffer_append(&input->queue, request->data.data + known, fresh);
    }
    input->closing |= request->close;
    if (feed(input) < 0)
        return fail_closed(err);

    sender->accepted += fresh;
    if (request->data.len > 0 && input->queue.len > QUEUE_COMFORT)
        session_wait(session, &input->waiters);
    return 0;
}
