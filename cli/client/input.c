#include "client/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "client/connect.h"

#define CHUNK_LEN (128 * KIB)
#define CONTROL_D "\x04"
#define END_AGAIN_MS 500

/*
 * Input travels in long requests rather than in a call per chunk, each of which would cost a round
 * trip and an audit row. Yet they do end: only then can the API report a failure.
 */
#define CALL_MS 10000

void input_init(struct input *input, const struct envd *envd, CURLM *transfers, int fd, bool is_pty)
{
    *input = (struct input){ *envd, transfers, fd, is_pty };
    input->envd.client = client_clone(envd->client, envd->client->arena);
}

static void drop_call(struct input *input)
{
    if (input->state != INPUT_IDLE)
        curl_multi_remove_handle(input->transfers, input->envd.client->curl);
    input->state = INPUT_IDLE;
    exchange_release(&input->exchange);
    buffer_release(&input->opening);
}

void input_release(struct input *input)
{
    drop_call(input);
    buffer_release(&input->unsent);
    input->fd = -1;
    input->must_close = false;
    input->end_every_ms = 0;
}

bool input_wants_more(const struct input *input)
{
    return input->fd >= 0 && input->unsent.len < CHUNK_LEN;
}

static void enqueue(struct input *input, const char *data, size_t len)
{
    auto_buffer struct buffer encoded = { 0 };
    base64_encode(&encoded, data, len);
    auto_json json_t *event =
        json_pack("{s:{s:{s:s}}}", "data", "input", input->is_pty ? "pty" : "stdin", encoded.data);
    connect_frame(&input->unsent, event);
}

/*
 * A terminal's end does not last: one reader uses it up, and a shell that is still starting loses
 * it. So it is typed again, ever less often.
 */
static void type_control_d(struct input *input, int64_t again_in_ms)
{
    enqueue(input, CONTROL_D, 1);
    input->end_every_ms = again_in_ms;
    input->end_again = deadline_in(again_in_ms);
}

int input_read(struct input *input, struct error *err)
{
    auto_free char *data = xmalloc(CHUNK_LEN);
    ssize_t len = read(input->fd, data, CHUNK_LEN);
    if (len < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    /* A terminal that has hung up gives EIO, and what nohup leaves on stdin gives EBADF. */
    if (len < 0 && errno != EIO && errno != EBADF)
        return error_system(err, "read stdin");
    if (len > 0) {
        enqueue(input, data, (size_t)len);
        return 0;
    }
    input->fd = -1;
    input->must_close = !input->is_pty;
    if (input->is_pty)
        type_control_d(input, END_AGAIN_MS);
    return 0;
}

static bool is_call_over(const struct input *input)
{
    return input->fd < 0 || deadline_left_ms(input->deadline) == 0;
}

static ssize_t supply(void *context, char *data, size_t capacity, UNUSED struct error *err)
{
    struct input *input = context;
    struct buffer *from = input->opening.len ? &input->opening : &input->unsent;
    size_t len = MIN(capacity, from->len);
    if (len == 0 && !is_call_over(input)) {
        input->state = INPUT_WAITING;
        return HTTP_NOT_YET;
    }
    memcpy(data, buffer_text(from), len);
    buffer_consume(from, len);
    return (ssize_t)len;
}

static void begin_call(struct input *input, const char *content_type)
{
    envd_route(&input->envd, &input->exchange);
    exchange_add_header(&input->exchange, "Content-Type: %s", content_type);
    exchange_add_header(&input->exchange, "Expect:");
    exchange_begin(&input->exchange);
    curl_multi_add_handle(input->transfers, input->envd.client->curl);
}

static void begin_sending(struct input *input, json_int_t pid)
{
    auto_json json_t *start = json_pack("{s:{s:{s:I}}}", "start", "process", "pid", pid);
    connect_frame(&input->opening, start);
    input->exchange = (struct exchange){
        .client = input->envd.client,
        .method = "POST",
        .path = "/process.Process/StreamInput",
        .source = supply,
        .context = input,
        .may_idle = true,
    };
    input->state = INPUT_SENDING;
    input->deadline = deadline_in(CALL_MS);
    begin_call(input, "application/connect+json");
}

static void begin_closing(struct input *input, json_int_t pid)
{
    buffer_printf(&input->opening, "{\"process\":{\"pid\":%" JSON_INTEGER_FORMAT "}}", pid);
    input->exchange = (struct exchange){
        .client = input->envd.client,
        .method = "POST",
        .path = "/process.Process/CloseStdin",
        .body = { input->opening.data, input->opening.len },
        .may_idle = true,
    };
    input->state = INPUT_CLOSING;
    input->must_close = false;
    begin_call(input, "application/json");
}

void input_advance(struct input *input, json_int_t pid)
{
    if (input->end_every_ms && deadline_left_ms(input->end_again) == 0)
        type_control_d(input, 2 * input->end_every_ms);
    if (input->state == INPUT_IDLE && input->unsent.len > 0) {
        begin_sending(input, pid);
    } else if (input->state == INPUT_IDLE && input->must_close) {
        begin_closing(input, pid);
    } else if (input->state == INPUT_WAITING && (input->unsent.len > 0 || is_call_over(input))) {
        input->state = INPUT_SENDING;
        curl_easy_pause(input->envd.client->curl, CURLPAUSE_CONT);
    }
}

int input_finish_call(struct input *input, CURLcode result, struct error *err)
{
    int outcome = exchange_finish(&input->exchange, result, err);
    if (outcome == 0 && input->state != INPUT_CLOSING)
        outcome = connect_check_reply(&input->exchange.reply, err);
    drop_call(input);
    if (outcome == 0)
        return 0;
    input_release(input);
    if (err->code == ERR_NOT_FOUND || err->code == ERR_CONFLICT)
        return 0;
    return error_wrap(err, "send stdin");
}
