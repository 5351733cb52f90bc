#include "client.h"

#include <unistd.h>

#include "base/id.h"

enum {
    PATIENCE_MS = 60000
};

struct arena test_arena;
int client;

void client_begin(void)
{
    sandbox_start();
    client = connect_as(false);
}

void client_end(void)
{
    sandbox_stop();
    arena_release(&test_arena);
}

int connect_as(bool node)
{
    int fd = sandbox_connect();

    call_ok(fd, NEW(Greet, greet, .secret = binary_of_text(FIRST_SECRET), .as_node = node));
    return fd;
}

void post(int fd, const void *message)
{
    const ProtobufCMessageDescriptor *type = &guest__request__descriptor;
    Guest__Request request = GUEST__REQUEST__INIT;
    struct error err;

    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].descriptor == ((const ProtobufCMessage *)message)->descriptor)
            request.call_case = type->fields[i].id;
    request.greet = (void *)message; /* they share a union */
    if (frame_send(fd, &request.base, deadline_in(PATIENCE_MS), &err) < 0)
        cr_assert_fail("%s", err.message);
}

const Guest__Reply *receive(int fd)
{
    struct error err;
    const Guest__Reply *reply = frame_receive(fd, &guest__reply__descriptor, FRAME_MAX_LEN,
                                              &test_arena, deadline_in(PATIENCE_MS), &err);

    if (!reply) {
        cr_assert_fail("%s", err.message);
        abort();
    }
    return reply;
}

const Guest__Reply *call(int fd, const void *message)
{
    post(fd, message);
    return receive(fd);
}

static const Guest__Reply *require_ok(const Guest__Reply *reply)
{
    if (reply->fault)
        cr_assert_fail("%s", reply->fault->message);
    return reply;
}

const Guest__Reply *call_ok(int fd, const void *message)
{
    return require_ok(call(fd, message));
}

bool is_closed(int fd)
{
    struct error err;
    char byte;
    ssize_t got = fd_read_some(fd, &byte, 1, deadline_in(PATIENCE_MS), &err);

    return got == 0 || (got < 0 && err.code == ERR_CLOSED);
}

static void transcript_release(void *argument)
{
    struct transcript *transcript = argument;

    buffer_release(&transcript->streams[0]);
    buffer_release(&transcript->streams[1]);
}

struct transcript *transcript_new(void)
{
    struct transcript *transcript = ARENA_NEW(&test_arena, struct transcript, 1);

    arena_defer(&test_arena, transcript_release, transcript);
    return transcript;
}

static void take_output(struct transcript *transcript, const Guest__Output *output, int fd)
{
    uint64_t *next = &transcript->next_offset[output->stream];

    if (*next && output->offset != *next + output->cut)
        cr_assert_fail("output is out of sequence");
    *next = output->offset + output->data.len;
    transcript->cut += output->cut;
    if (output->data.len > 0)
        buffer_append(&transcript->streams[output->stream], output->data.data, output->data.len);
    if (output->wants_ack)
        post(fd, NEW(Ack, ack, .stream = output->stream, .offset = *next));
}

bool transcript_step(struct transcript *transcript, int fd)
{
    const Guest__Reply *reply = require_ok(receive(fd));

    if (reply->result_case == GUEST__REPLY__RESULT_OUTPUT)
        take_output(transcript, reply->output, fd);
    else if (reply->more)
        transcript->first = reply->job;
    else
        transcript->last = reply->job;
    return reply->more;
}

void transcript_await(struct transcript *transcript, int fd, const char *text)
{
    while (!strstr(stdout_of(transcript), text))
        cr_assert(transcript_step(transcript, fd), "no [%s] in [%s%s]", text, stdout_of(transcript),
                  stderr_of(transcript));
}

struct transcript *transcript_finish(struct transcript *transcript, int fd)
{
    while (transcript_step(transcript, fd))
        continue;
    return transcript;
}

const char *stdout_of(const struct transcript *transcript)
{
    return buffer_text(&transcript->streams[GUEST__STREAM__STDOUT]);
}

const char *stderr_of(const struct transcript *transcript)
{
    return buffer_text(&transcript->streams[GUEST__STREAM__STDERR]);
}

struct transcript *run(Guest__Start *start)
{
    if (!start->id)
        start->id = arena_strdup(&test_arena, id_new().text);
    start->attach = true;
    post(client, start);
    return transcript_finish(transcript_new(), client);
}

struct transcript *attach(const Guest__Attach *request)
{
    post(client, request);
    return transcript_finish(transcript_new(), client);
}

const char *shell(const char *script)
{
    const struct transcript *ran = run(NEW(Start, start, BASH((char *)script), .user = "user"));

    return arena_printf(&test_arena, "%s%s", stdout_of(ran), stderr_of(ran));
}

const Guest__Job *job_now(char *id)
{
    return attach(NEW(Attach, attach, .job = BY_ID(id), .from_now = true))->last;
}
