#include "envd/job_events.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>

#include "base/encoding.h"
#include "base/text.h"
#include "envd/connect.h"

struct job_events {
    struct attachment *attachment;
    bool owns_timeout;
};

static const char *channel_of(const Guest__Job *job, Guest__Stream stream)
{
    if (job->terminal)
        return "pty";
    return stream == GUEST__STREAM__STDOUT ? "stdout" : "stderr";
}

static void append_data(struct buffer *out, const char *channel, const void *data, size_t len)
{
    size_t start = envelope_begin(out);
    buffer_printf(out, "{\"event\":{\"data\":{\"%s\":\"", channel);
    base64_encode(out, data, len);
    buffer_puts(out, "\"}}}");
    envelope_end(out, start);
}

/* The protocol has no event for lost bytes, so the reader is told on stderr. */
static void append_output(struct buffer *out, const Guest__Job *job, const Guest__Output *output)
{
    const char *channel = channel_of(job, output->stream);
    if (output->cut) {
        auto_free char *notice = xasprintf("[paddock: %" PRIu64 " bytes of %s were cut]%s\n",
                                           output->cut, channel, job->terminal ? "\r" : "");
        append_data(out, channel_of(job, GUEST__STREAM__STDERR), notice, strlen(notice));
    }
    if (output->data.len)
        append_data(out, channel, output->data.data, output->data.len);
}

/* In the words of Go's os/exec, which programs written for E2B may match. */
static char *status_of(const Guest__Exit *exit)
{
    if (!exit->signal)
        return xasprintf("exit status %u", exit->code);
    const char *name = exit->signal < NSIG ? sigdescr_np((int)exit->signal) : NULL;
    return name ? xasprintf("signal: %c%s", tolower((unsigned char)*name), name + 1)
                : xasprintf("signal: signal %u", exit->signal);
}

static void append_exit(struct buffer *out, const Guest__Exit *exit)
{
    auto_free char *status = status_of(exit);
    size_t start = envelope_begin(out);
    buffer_printf(out, "{\"event\":{\"end\":{\"exitCode\":%d,\"exited\":%s,\"status\":\"%s\"",
                  exit->signal ? -1 : (int)(exit->code & 0xff), exit->signal ? "false" : "true",
                  status);
    if (exit->code || *exit->detail) {
        const char *error = *exit->detail ? exit->detail : status;
        buffer_puts(out, ",\"error\":");
        json_quote(out, error, strlen(error));
    }
    buffer_puts(out, "}}}");
    envelope_end(out, start);
}

static int next_events(void *context, int64_t deadline, struct buffer *out, struct error *err)
{
    const struct job_events *events = context;
    struct job_event event;
    if (attachment_next(events->attachment, deadline, &event, err) < 0)
        return -1;

    const Guest__Job *job = attachment_job(events->attachment);
    if (event.kind == JOB_OUTPUT)
        append_output(out, job, event.output);
    if (event.kind != JOB_LAST)
        return 0;
    if (!job->exit)
        return error_set(err, ERR_CLOSED, "the sandbox ended the stream");
    if (events->owns_timeout && job->exit->cause == GUEST__CAUSE__TIMED_OUT)
        return error_set(err, ERR_TIMEOUT, "%s", job->exit->detail);
    append_exit(out, job->exit);
    return 1;
}

static int reply_events(struct request *req, struct job_events events, int64_t timeout_ms)
{
    struct event_source source = {
        .next = next_events,
        .context = arena_memdup(&req->arena, &events, sizeof events),
        .first = arena_printf(&req->arena, "{\"event\":{\"start\":{\"pid\":%u}}}",
                              attachment_job(events.attachment)->pid),
        .keepalive = "{\"event\":{\"keepalive\":{}}}",
        .timeout_ms = timeout_ms,
    };
    return connect_reply_stream(req, source);
}

int job_events_reply_started(struct request *req, struct attachment *attachment)
{
    return reply_events(req, (struct job_events){ attachment, .owns_timeout = true }, 0);
}

int job_events_reply_attached(struct request *req, struct attachment *attachment,
                              int64_t timeout_ms)
{
    return reply_events(req, (struct job_events){ attachment }, timeout_ms);
}
