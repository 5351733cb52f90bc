#include "client/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding.h"

#define CHUNK_LEN (256 * KIB)
#define CONTROL_D "\x04"

void input_init(struct input *input, const struct envd *envd, int fd, bool is_pty)
{
    *input = (struct input){ .envd = *envd, .fd = fd, .is_pty = is_pty };
    input->envd.client = client_clone(envd->client, envd->client->arena);
}

void input_release(struct input *input, CURLM *transfers)
{
    if (input->is_busy)
        curl_multi_remove_handle(transfers, input->envd.client->curl);
    input->is_busy = false;
    exchange_release(&input->exchange);
    free(TAKE(input->request));
}

bool input_wants_more(const struct input *input)
{
    return input->fd >= 0 && !input->is_busy;
}

static void begin_call(struct input *input, const char *method, const json_t *request,
                       CURLM *transfers)
{
    input->request = json_dumps(request, JSON_COMPACT);
    input->exchange = (struct exchange){
        input->envd.client, "POST", method, { input->request, strlen(input->request) },
        .may_idle = true,
    };
    envd_route(&input->envd, &input->exchange);
    exchange_add_header(&input->exchange, "Content-Type: application/json");
    exchange_begin(&input->exchange);
    curl_multi_add_handle(transfers, input->envd.client->curl);
    input->is_busy = true;
}

static void send_bytes(struct input *input, json_t *request, const char *data, size_t len,
                       CURLM *transfers)
{
    auto_buffer struct buffer encoded = { 0 };
    base64_encode(&encoded, data, len);
    json_object_set_new(request, "input",
                        json_pack("{s:s}", input->is_pty ? "pty" : "stdin", encoded.data));
    begin_call(input, "/process.Process/SendInput", request, transfers);
}

int input_send(struct input *input, json_int_t pid, CURLM *transfers, struct error *err)
{
    auto_free char *data = xmalloc(CHUNK_LEN);
    ssize_t len = read(input->fd, data, CHUNK_LEN);
    if (len < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    /* A terminal that has hung up gives EIO, and what nohup leaves on stdin gives EBADF. */
    if (len < 0 && errno != EIO && errno != EBADF)
        return error_system(err, "read stdin");

    auto_json json_t *request = json_pack("{s:{s:I}}", "process", "pid", pid);
    if (len > 0) {
        send_bytes(input, request, data, (size_t)len, transfers);
        return 0;
    }
    input->fd = -1;
    if (input->is_pty)
        send_bytes(input, request, CONTROL_D, 1, transfers);
    else
        begin_call(input, "/process.Process/CloseStdin", request, transfers);
    return 0;
}

int input_sent(struct input *input, CURLM *transfers, CURLcode result, struct error *err)
{
    int outcome = exchange_finish(&input->exchange, result, err);
    input_release(input, transfers);
    if (outcome == 0)
        return 0;
    input->fd = -1;
    if (err->code == ERR_NOT_FOUND || err->code == ERR_CONFLICT)
        return 0;
    return error_wrap(err, "send stdin");
}
