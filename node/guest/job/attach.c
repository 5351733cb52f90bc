/* Sends a job's output from its windows to one session. */
#include <inttypes.h>

#include "guest.h"
#include "job/calls.h"
#include "wire/guest.h"

enum {
    ACK_EVERY = 128 * 1024
};

static bool is_caught_up(const struct reader *reader, unsigned stream)
{
    const struct cursor *cursor = &reader->cursors[stream];

    return cursor->sent >= MIN(reader->job->output.streams[stream].window.end, cursor->stop);
}

static void send_output(struct reader *reader, unsigned stream)
{
    const struct window *window = &reader->job->output.streams[stream].window;
    struct cursor *cursor = &reader->cursors[stream];
    Guest__Output output = GUEST__OUTPUT__INIT;
    Guest__Reply reply = GUEST__REPLY__INIT;

    if (cursor->sent < window->start) {
        output.cut = window->start - cursor->sent;
        cursor->sent = cursor->acked = cursor->ack_asked_at = window->start;
        output_pace(&reader->job->output);
    }

    struct bytes data = window_peek(window, cursor->sent);
    size_t wanted = MIN(MAX(cursor->stop, cursor->sent) - cursor->sent, GUEST_DATA_MAX);
    output.stream = stream;
    output.offset = cursor->sent;
    output.data = (ProtobufCBinaryData){ MIN(data.len, wanted), (uint8_t *)data.data };
    cursor->sent += output.data.len;
    output.wants_ack = reader->follows && cursor->sent - cursor->ack_asked_at >= ACK_EVERY;
    if (output.wants_ack)
        cursor->ack_asked_at = cursor->sent;

    reply.result_case = GUEST__REPLY__RESULT_OUTPUT;
    reply.output = &output;
    session_send(reader->session, &reply);
}

/* Leaves the job, and prepares the last reply. */
static void detach(struct session *session, bool broken)
{
    struct reader *reader = session->state;
    struct job *job = reader->job;
    Guest__Job *described = job_describe(job, &session->arena);

    if (reader->cursors[GUEST__STREAM__STDOUT].sent < described->stdout_size ||
        reader->cursors[GUEST__STREAM__STDERR].sent < described->stderr_size)
        described->exit = NULL;
    session->reply.result_case = GUEST__REPLY__RESULT_JOB;
    session->reply.job = described;
    output_remove_reader(&job->output, reader,
                         broken && reader->follows ? session->guest->settings.hold_ms : 0);
}

static bool produce(struct session *session)
{
    struct reader *reader = session->state;

    for (unsigned i = 0; i < STREAM_COUNT; i++) {
        unsigned stream = (reader->next_stream + i) % STREAM_COUNT;
        if (!is_caught_up(reader, stream)) {
            send_output(reader, stream);
            reader->next_stream = stream + 1;
            return true;
        }
    }
    if (reader->follows && reader->job->state != JOB_ENDED)
        return false;
    detach(session, false);
    session_finish(session, NULL);
    return true;
}

static void take_ack(struct session *session, const Guest__Ack *ack)
{
    struct reader *reader = session->state;

    if ((unsigned)ack->stream >= STREAM_COUNT)
        return;
    struct cursor *cursor = &reader->cursors[ack->stream];
    cursor->acked = MAX(cursor->acked, MIN(ack->offset, cursor->sent));
    output_pace(&reader->job->output);
}

int job_attach(struct job *job, struct session *session, const Guest__Attach *attach,
               struct error *err)
{
    static const struct deferral attached = { produce, take_ack, detach };
    const uint64_t offsets[STREAM_COUNT] = { attach->stdout_offset, attach->stderr_offset };
    struct reader *reader = ARENA_NEW(&session->arena, struct reader, 1);
    Guest__Reply reply = GUEST__REPLY__INIT;

    *reader = (struct reader){ .session = session, .job = job, .follows = attach->follow };
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        uint64_t size = job->output.streams[i].window.end;
        uint64_t offset = attach->from_now ? size : offsets[i];

        if (offset > size)
            return error_set(err, ERR_INVALID,
                             "offset %" PRIu64 " is past the %" PRIu64 " bytes of output so far",
                             offset, size);
        reader->cursors[i] = (struct cursor){
            .sent = offset,
            .acked = offset,
            .ack_asked_at = offset,
            .stop = attach->follow ? UINT64_MAX : size,
        };
    }

    reply.result_case = GUEST__REPLY__RESULT_JOB;
    reply.job = job_describe(job, &session->arena);
    session_send(session, &reply);
    output_add_reader(&job->output, reader);
    session_defer(session, &attached, reader);
    return 0;
}
