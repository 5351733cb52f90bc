/* Reading a job's output, across broken links. */
#include "service/attachment.h"

/* A guest that keeps hanging up is not worth a busy loop. */
#define MIN_RETURN_INTERVAL_MS 50

struct attachment {
    struct guest *guest;
    const Guest__Job *job;
    struct attach_options place; /* where to go on from */
    const Guest__Output *unacknowledged;
    int64_t next_return;
    bool is_over;
};

Guest__Selector selector_message(struct job_ref job)
{
    Guest__Selector selector = GUEST__SELECTOR__INIT;
    if (job.id) {
        selector.by_case = GUEST__SELECTOR__BY_ID;
        selector.id = (char *)job.id;
    } else if (job.tag && !job.pid) {
        selector.by_case = GUEST__SELECTOR__BY_TAG;
        selector.tag = (char *)job.tag;
    } else {
        selector.by_case = GUEST__SELECTOR__BY_PID;
        selector.pid = job.pid;
    }
    return selector;
}

Guest__Attach attach_message(Guest__Selector *job, struct attach_options options)
{
    Guest__Attach attach = GUEST__ATTACH__INIT;
    attach.job = job;
    attach.stdout_offset = options.offsets[GUEST__STREAM__STDOUT];
    attach.stderr_offset = options.offsets[GUEST__STREAM__STDERR];
    attach.from_now = options.from_now;
    attach.follow = options.follow;
    return attach;
}

struct attachment *attachment_open(struct guest *guest, const Guest__Request *request,
                                   struct attach_options options, struct error *err)
{
    Guest__Reply *reply = guest_ask(guest, request, REPLY_KEPT, err);
    const Guest__Job *job = GUEST_RESULT(reply, JOB, job, err);
    if (!job)
        return NULL;

    if (options.from_now)
        options = (struct attach_options){ { job->stdout_size, job->stderr_size },
                                           .follow = options.follow };
    struct attachment *attachment = ARENA_NEW(guest->call->arena, struct attachment, 1);
    *attachment = (struct attachment){ guest, job, options, .is_over = !reply->more };
    return attachment;
}

static int attach_again(struct attachment *attachment, struct error *err)
{
    clock_sleep_ms(deadline_left_ms(attachment->next_return));
    attachment->next_return = deadline_in(MIN_RETURN_INTERVAL_MS);

    Guest__Selector job = selector_message((struct job_ref){ attachment->job->id });
    Guest__Attach attach = attach_message(&job, attachment->place);
    Guest__Reply *reply =
        guest_ask_again(attachment->guest, GUEST_REQUEST(ATTACH, attach, &attach), err);
    return GUEST_RESULT(reply, JOB, job, err) ? 0 : -1;
}

static int acknowledge(struct attachment *attachment, struct error *err)
{
    const Guest__Output *output = TAKE(attachment->unacknowledged);
    if (!output)
        return 0;
    Guest__Ack ack = GUEST__ACK__INIT;
    ack.stream = output->stream;
    ack.offset = output->offset + output->data.len;
    return guest_send(attachment->guest, GUEST_REQUEST(ACK, ack, &ack), err);
}

static int take_last(struct attachment *attachment, const Guest__Reply *reply,
                     struct job_event *out, struct error *err)
{
    const Guest__Job *passing = GUEST_RESULT(reply, JOB, job, err);
    if (!passing)
        return -1;
    struct arena *arena = attachment->guest->call->arena;
    const Guest__Job *kept =
        message_unpack(arena, &guest__job__descriptor, message_pack(arena, &passing->base), err);
    if (!kept)
        return -1;
    attachment->job = kept;
    attachment->is_over = true;
    *out = (struct job_event){ JOB_LAST };
    return 0;
}

static int take_output(struct attachment *attachment, const Guest__Reply *reply,
                       struct job_event *out, struct error *err)
{
    const Guest__Output *output = GUEST_RESULT(reply, OUTPUT, output, err);
    if (!output)
        return -1;
    if ((size_t)output->stream >= ARRAY_LEN(attachment->place.offsets) ||
        output->data.len > GUEST_DATA_MAX)
        return error_set(err, ERR_INTERNAL, "the sandbox sent malformed output");

    attachment->place.offsets[output->stream] = output->offset + output->data.len;
    attachment->unacknowledged = output->wants_ack ? output : NULL;
    *out = (struct job_event){ JOB_OUTPUT, output };
    return 0;
}

static int next_on_link(struct attachment *attachment, int64_t deadline, struct job_event *out,
                        struct error *err)
{
    Guest__Reply *reply;
    if (acknowledge(attachment, err) < 0)
        return -1;
    int received = guest_poll(attachment->guest, deadline, REPLY_PASSING, &reply, err);
    if (received > 0)
        return (reply->more ? take_output : take_last)(attachment, reply, out, err);
    *out = (struct job_event){ JOB_QUIET };
    return received;
}

int attachment_next(struct attachment *attachment, int64_t deadline, struct job_event *out,
                    struct error *err)
{
    if (attachment->is_over) {
        *out = (struct job_event){ JOB_LAST };
        return 0;
    }
    while (next_on_link(attachment, deadline, out, err) < 0) {
        if (err->code != ERR_CLOSED || attach_again(attachment, err) < 0)
            return -1;
    }
    return 0;
}

const Guest__Job *attachment_job(const struct attachment *attachment)
{
    return attachment->job;
}

uint64_t attachment_offset(const struct attachment *attachment, Guest__Stream stream)
{
    return attachment->place.offsets[stream];
}

void attachment_detach(struct attachment *attachment)
{
    attachment->is_over = true;
    guest_hang_up(attachment->guest);
}
