/* The calls of process.Process that write to a process. */
#include "base/encoding.h"
#include "envd/connect.h"
#include "envd/routes.h"
#include "envd/selector.h"

#define MAX_MESSAGE (32 * MIB)

struct input_args {
    struct selector selector;
    struct bytes base64;
};

static const struct field data_fields[] = {
    { "stdin", FIELD_BYTES, offsetof(struct input_args, base64) },
    { "pty", FIELD_BYTES, offsetof(struct input_args, base64) },
    { 0 },
};

static const struct field process_fields[] = { SELECTOR_FIELD, { 0 } };
static const struct field input_fields[] = {
    SELECTOR_FIELD,
    { "input", FIELD_OBJECT, .members = data_fields },
    { 0 },
};
static const struct field event_fields[] = {
    { "start", FIELD_OBJECT, .members = process_fields },
    { "data", FIELD_OBJECT, .members = input_fields },
    { "keepalive", FIELD_OBJECT },
    { 0 },
};

static const struct action send_action = { "command.input", "Write to a command.", SCOPE_EXEC,
                                           input_fields, sizeof(struct input_args) };
static const struct action stream_action = { "command.input", "Keep writing to a command.",
                                             SCOPE_EXEC };
static const struct action close_action = { "command.close_input", "End a command's stdin.",
                                            SCOPE_EXEC, process_fields, sizeof(struct selector) };

static struct job_input *open_input(struct request *req, const struct selector *selector,
                                    struct error *err)
{
    struct job_ref job;
    if (selector_resolve(selector, &job, err) < 0)
        return NULL;
    return command_input(&req->call, envd_sandbox(req), job, err);
}

static int write_base64(struct job_input *input, struct bytes base64, struct error *err)
{
    auto_buffer struct buffer data = { 0 };
    if (!base64_decode(&data, base64.data, base64.len))
        return error_set(err, ERR_INVALID, "input must be base64");
    return job_input_write(input, (struct bytes){ data.data, data.len }, err);
}

static int handle_send(struct request *req, void *decoded, struct error *err)
{
    const struct input_args *args = decoded;
    if (!args->base64.data)
        return error_set(err, ERR_INVALID, "input must have stdin or pty");
    struct job_input *input = open_input(req, &args->selector, err);
    if (!input || write_base64(input, args->base64, err) < 0)
        return -1;
    return connect_reply_empty(req);
}

static int handle_close(struct request *req, void *selector, struct error *err)
{
    struct job_input *input = open_input(req, selector, err);
    if (!input || job_input_close(input, err) < 0)
        return -1;
    return connect_reply_empty(req);
}

/* ---- StreamInput: req->body holds what has come of the next message ---- */

struct input_stream {
    struct request *req;
    struct job_input *input;
};

static int take_event(struct input_stream *stream, struct bytes message, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct input_args args = { 0 };
    if (!connect_decode(message, event_fields, &arena, &args, err))
        return -1;

    if (args.selector.pid.set || args.selector.tag) {
        if (stream->input)
            return error_set(err, ERR_INVALID, "a stream takes only one start");
        stream->input = open_input(stream->req, &args.selector, err);
        if (!stream->input)
            return -1;
    }
    if (!args.base64.data)
        return 0;
    if (!stream->input)
        return error_set(err, ERR_INVALID, "start must name a process before any data");
    return write_base64(stream->input, args.base64, err);
}

static int take_events(void *context, const char *data, size_t len, struct error *err)
{
    struct input_stream *stream = context;
    struct buffer *body = &stream->req->body;
    buffer_append(body, data, len);

    struct bytes message;
    int found;
    size_t used = 0;
    while ((found = envelope_find((struct bytes){ body->data + used, body->len - used },
                                  MAX_MESSAGE, &message, err)) > 0) {
        if (take_event(stream, message, err) < 0)
            return -1;
        used += ENVELOPE_HEADER_LEN + message.len;
    }
    buffer_consume(body, used);
    return found;
}

static int finish_events(UNUSED void *context, struct request *req, struct error *err)
{
    if (req->body.len > 0)
        return error_set(err, ERR_INVALID, "the stream ends in the middle of a message");
    return connect_reply_empty(req);
}

static int handle_stream(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    struct input_stream *stream = ARENA_NEW(&req->arena, struct input_stream, 1);
    stream->req = req;
    req->upload = (struct upload){ take_events, finish_events, stream };
    return 0;
}

const struct route input_routes[] = {
    { "POST", "/process.Process/SendInput", &send_action, handle_send, 200, BODY_FIELDS,
      MAX_MESSAGE },
    { "POST", "/process.Process/StreamInput", &stream_action, handle_stream, 200, BODY_STREAMED },
    { "POST", "/process.Process/CloseStdin", &close_action, handle_close, 200 },
    { 0 },
};
