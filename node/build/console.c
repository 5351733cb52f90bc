#include "build/console.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "relay/dialogue.h"
#include "wire/guest.h"

#define CONNECT_TIMEOUT_MS 10000
#define FRAME_TIMEOUT_MS 30000
#define MAX_REPLY_LEN (GUEST_DATA_MAX + 4 * KIB) /* unpacked, it can be a hundred times that */
#define MAX_PROGRAM_BYTES (64 * MIB)

#define REQUEST(CALL, member, message)                                                             \
    (&(Guest__Request){ PROTOBUF_C_MESSAGE_INIT(&guest__request__descriptor),                      \
                        .call_case = GUEST__REQUEST__CALL_##CALL, .member = (message) })

static int send_request(struct console *console, const Guest__Request *request, struct error *err)
{
    return frame_send(console->fd, &request->base, deadline_in(FRAME_TIMEOUT_MS), err);
}

static int await_reply(struct console *console, struct error *err)
{
    struct pollfd watched[] = { { console->fd, POLLIN },
                                { instance_death_fd(console->instance), POLLIN },
                                { console->patience.cancel_fd, POLLIN } };
    do {
        if (poll(watched, ARRAY_LEN(watched), deadline_left_ms(console->patience.deadline)) < 0 &&
            errno != EINTR)
            return error_system(err, "wait for the guest");
        char detail[sizeof err->message];
        if (watched[1].revents && instance_death(console->instance, detail, sizeof detail))
            return error_set(err, ERR_INTERNAL, "%s", detail);
        if (patience_check(console->patience, err) < 0)
            return -1;
    } while (!watched[0].revents);
    return 0;
}

/* Valid until the next. A fault becomes the error, under a code that cannot be taken for ours. */
static const Guest__Reply *receive(struct console *console, struct error *err)
{
    arena_release(&console->reply_arena);
    if (await_reply(console, err) < 0)
        return NULL;
    const Guest__Reply *reply =
        frame_receive(console->fd, &guest__reply__descriptor, MAX_REPLY_LEN, &console->reply_arena,
                      deadline_in(FRAME_TIMEOUT_MS), err);
    if (!reply) {
        error_format(err, ERR_INTERNAL, "the guest did not answer: %s", err->message);
    } else if (fault_check(reply->fault, err) < 0) {
        error_format(err, err->code == ERR_CONFLICT ? ERR_CONFLICT : ERR_BAD_REPLY, "%s",
                     guest_words(reply->fault->message).text);
        return NULL;
    }
    return reply;
}

static int ask(struct console *console, const Guest__Request *request, struct error *err)
{
    return send_request(console, request, err) < 0 || !receive(console, err) ? -1 : 0;
}

int console_open(struct console *console, struct instance *instance, struct patience patience,
                 struct error *err)
{
    *console =
        (struct console){ instance, patience, instance_connect(instance, CONNECT_TIMEOUT_MS, err) };
    if (console->fd < 0 || fd_set_nonblocking(console->fd, true, err) < 0)
        return -1;

    char secret[INSTANCE_SECRET_SIZE];
    instance_secret(instance, secret);
    Guest__Greet greet = GUEST__GREET__INIT;
    greet.secret = binary_of_text(secret);
    greet.as_node = true;
    return ask(console, REQUEST(GREET, greet, &greet), err);
}

void console_close(struct console *console)
{
    fd_release(&console->fd);
    arena_release(&console->reply_arena);
}

int console_dial(struct console *console, uint16_t port, struct error *err)
{
    Guest__Dial dial = GUEST__DIAL__INIT;
    dial.port = port;
    return ask(console, REQUEST(DIAL, dial, &dial), err);
}

/* ---- Files ---- */

static ProtobufCBinaryData next_part(struct bytes *rest)
{
    ProtobufCBinaryData part = { MIN(rest->len, GUEST_DATA_MAX), (uint8_t *)rest->data };
    *rest = (struct bytes){ part.data + part.len, rest->len - part.len };
    return part;
}

int console_lend(struct console *console, const char *program, const char *path, struct error *err)
{
    auto_buffer struct buffer content = { 0 };
    Guest__Write write = GUEST__WRITE__INIT;
    write.path = (char *)path;
    write.more = true;
    write.permissions_case = GUEST__WRITE__PERMISSIONS_MODE;
    write.mode = 0700;
    if (file_read(AT_FDCWD, program, MAX_PROGRAM_BYTES, &content, err) < 0 ||
        send_request(console, REQUEST(WRITE, write, &write), err) < 0)
        return -1;

    struct bytes rest = { content.data, content.len };
    Guest__Chunk chunk = GUEST__CHUNK__INIT;
    do {
        chunk.data = next_part(&rest);
        chunk.more = rest.len > 0;
        if (send_request(console, REQUEST(CHUNK, chunk, &chunk), err) < 0)
            return -1;
    } while (chunk.more);
    return receive(console, err) ? 0 : -1;
}

int console_remove(struct console *console, const char *path, struct error *err)
{
    Guest__Remove remove = GUEST__REMOVE__INIT;
    remove.path = (char *)path;
    return ask(console, REQUEST(REMOVE, remove, &remove), err);
}

/* ---- Jobs ---- */

static Guest__Selector selector_of(struct console_job *job)
{
    Guest__Selector selector = GUEST__SELECTOR__INIT;
    selector.by_case = GUEST__SELECTOR__BY_ID;
    selector.id = job->id;
    return selector;
}

static int take_output(struct console *console, struct console_job *job,
                       const Guest__Output *output, struct error *err)
{
    size_t stream = output->stream == GUEST__STREAM__STDERR;
    if (output->cut)
        transcript_say(job->transcript, "warn", "Some output came too fast, and is left out");
    transcript_print(job->transcript, stream,
                     (struct bytes){ output->data.data, output->data.len });
    job->offsets[stream] = output->offset + output->data.len;

    Guest__Ack ack = GUEST__ACK__INIT;
    ack.stream = output->stream;
    ack.offset = job->offsets[stream];
    return output->wants_ack ? send_request(console, REQUEST(ACK, ack, &ack), err) : 0;
}

static void take_exit(struct console_job *job, const Guest__Exit *exit)
{
    job->has_ended = true;
    job->exit_code = exit->code;
    transcript_settle(job->transcript);
    if (*exit->detail)
        error_format(&job->failure, ERR_BAD_REPLY, "%s", guest_words(exit->detail).text);
    else if (exit->code)
        error_format(&job->failure, ERR_BAD_REPLY, "exit status %u", exit->code);
}

static int take_replies(struct console *console, struct console_job *job, struct error *err)
{
    for (const Guest__Reply *reply; (reply = receive(console, err));) {
        if (reply->result_case == GUEST__REPLY__RESULT_OUTPUT &&
            take_output(console, job, reply->output, err) < 0)
            return -1;
        if (reply->more)
            continue;
        if (reply->result_case == GUEST__REPLY__RESULT_JOB && reply->job->exit)
            take_exit(job, reply->job->exit);
        return 0;
    }
    return -1;
}

int console_start(struct console *console, struct console_job *job, struct error *err)
{
    text_copy(job->id, sizeof job->id, id_new().text);
    Guest__Start start = GUEST__START__INIT;
    start.id = job->id;
    start.argv = (char **)job->argv;
    while (job->argv[start.n_argv])
        start.n_argv++;
    start.open_input = job->takes_input;
    start.cwd = "/";
    if (job->context) {
        start.user = job->context->user;
        start.cwd = job->context->workdir;
        start.base_env = job->context->env;
        start.n_base_env = job->context->n_env;
    }
    return ask(console, REQUEST(START, start, &start), err);
}

int console_feed(struct console *console, struct console_job *job, struct bytes data,
                 struct error *err)
{
    Guest__Selector selector = selector_of(job);
    Guest__Input input = GUEST__INPUT__INIT;
    input.job = &selector;
    input.close = data.len == 0;
    do {
        input.data = next_part(&data);
        if (ask(console, REQUEST(INPUT, input, &input), err) < 0)
            return err->code == ERR_CONFLICT ? 0 : -1;
    } while (data.len);
    return 0;
}

static int attach(struct console *console, struct console_job *job, bool follow, struct error *err)
{
    Guest__Selector selector = selector_of(job);
    Guest__Attach attach = GUEST__ATTACH__INIT;
    attach.job = &selector;
    attach.stdout_offset = job->offsets[GUEST__STREAM__STDOUT];
    attach.stderr_offset = job->offsets[GUEST__STREAM__STDERR];
    attach.follow = follow;
    if (send_request(console, REQUEST(ATTACH, attach, &attach), err) < 0)
        return -1;
    return take_replies(console, job, err);
}

int console_peek(struct console *console, struct console_job *job, struct error *err)
{
    return job->has_ended ? 0 : attach(console, job, false, err);
}

int console_finish(struct console *console, struct console_job *job, struct error *err)
{
    if (attach(console, job, true, err) < 0)
        return -1;
    if (!job->has_ended)
        return error_set(err, ERR_INTERNAL, "the guest lost track of the command");

    Guest__Selector selector = selector_of(job);
    Guest__Signal signal = GUEST__SIGNAL__INIT;
    signal.job = &selector;
    signal.number = SIGKILL;
    return ask(console, REQUEST(SIGNAL, signal, &signal), err);
}
