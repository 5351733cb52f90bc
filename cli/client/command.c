#include "client/command.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/text.h"
#include "client/connect.h"
#include "client/input.h"
#include "client/signals.h"
#include "client/terminal.h"
#include "output.h"

#define MAX_GATHERED (256 * MIB)
#define POLL_MS 1000
#define CONTROL_TIMEOUT_S 5 /* Ctrl-C goes unheard meanwhile */
/* This many interrupts, each soon after the last, kill a command that ignores them. */
#define INSISTENT_COUNT 3
#define INSISTENT_GAP_MS 2000

struct session {
    const struct command *command;
    CURLM *transfers;
    struct exchange stream;
    struct connect_reader reader;
    struct input input;
    struct envd control; /* for signals and sizes */
    struct terminal terminal;
    int signals;
    json_int_t pid; /* 0 until it has started */
    json_t *end;    /* its End event */
    bool is_over;   /* nothing more will come on the stream */
    int early_signal, interrupts;
    int64_t interrupted_at;
};

static int encode_start(const struct command *command, struct buffer *out, struct error *err)
{
    json_t *arguments = json_array();
    json_t *process = json_pack("{s:s,s:o}", "cmd", command->argv[0], "args", arguments);
    auto_json json_t *request = json_pack("{s:o,s:b,s:s*}", "process", process, "stdin",
                                          command->input >= 0, "tag", command->tag);

    for (const char *const *word = command->argv + 1; *word; word++) {
        if (json_array_append_new(arguments, json_string(*word)) < 0)
            return error_set(err, ERR_INVALID, "the command is not UTF-8");
    }
    if (json_put_text(process, "cwd", command->cwd, "--cwd", err) < 0 ||
        json_put_pairs(process, "envs", &command->env, "--env", err) < 0)
        return -1;
    if (command->has_pty)
        json_object_set_new(request, "pty", terminal_describe());
    connect_frame(out, request);
    return 0;
}

static int deliver(const struct outlet *outlet, const char *base64, struct error *err)
{
    auto_buffer struct buffer decoded = { 0 };
    struct buffer *bytes = outlet->buffer ?: &decoded;
    if (!base64_decode(bytes, base64, strlen(base64)))
        return error_set(err, ERR_INTERNAL, "the command's output is not valid base64");
    if (bytes->len > MAX_GATHERED)
        return error_set(err, ERR_TOO_LARGE, "the output is too large to hold: over %zu MiB",
                         MAX_GATHERED / MIB);
    if (decoded.len && outlet->sink)
        return outlet->sink(outlet->context, decoded.data, decoded.len, err);
    return decoded.len ? fd_write_all(outlet->fd, decoded.data, decoded.len, NO_DEADLINE, err) : 0;
}

static int take_event(struct session *session, json_t *event, struct error *err)
{
    const struct command *command = session->command;
    const json_t *start = json_object_get(event, "start"), *data = json_object_get(event, "data");
    if (start && !session->pid) {
        session->pid = json_integer_value(json_object_get(start, "pid"));
        if (command->has_pty)
            terminal_make_raw(&session->terminal);
    }
    if (!session->end)
        session->end = json_incref(json_object_get(event, "end"));
    if (deliver(&command->out, json_text_at(data, command->has_pty ? "pty" : "stdout"), err) < 0)
        return -1;
    return deliver(&command->errors, json_text_at(data, "stderr"), err);
}

static int receive(void *context, const char *data, size_t len, struct error *err)
{
    struct session *session = context;
    buffer_append(&session->reader.pending, data, len);
    for (;;) {
        auto_json json_t *message = NULL;
        int found = connect_next(&session->reader, &message, err);
        if (found <= 0)
            return found;
        if (take_event(session, json_object_get(message, "event"), err) < 0)
            return -1;
    }
}

/* Takes `value` over. A failure shows on the stream, if it matters. */
static void control(const struct session *session, const char *method, const char *name,
                    json_t *value)
{
    auto_json json_t *request =
        json_pack("{s:{s:I},s:o}", "process", "pid", session->pid, name, value);
    envd_call(&session->control, method, request, NULL, &(struct error){ 0 });
}

static void send_signal(const struct session *session, int number)
{
    control(session, "/process.Process/SendSignal", "signal", json_integer(number));
}

static bool is_insistent(struct session *session)
{
    int64_t now = clock_steady_ms();
    bool is_soon = now - session->interrupted_at < INSISTENT_GAP_MS;
    session->interrupts = is_soon ? session->interrupts + 1 : 1;
    session->interrupted_at = now;
    return session->interrupts >= INSISTENT_COUNT;
}

static int forward_signal(struct session *session, int number, struct error *err)
{
    bool has_pty = session->command->has_pty;
    if (number == SIGWINCH) {
        if (has_pty && session->pid)
            control(session, "/process.Process/Update", "pty", terminal_describe());
        return 0;
    }
    if (is_insistent(session))
        return error_set(err, ERR_CANCELLED, "interrupted");
    /* An interactive shell ignores all the others. */
    if (has_pty)
        number = SIGHUP;
    if (session->pid)
        send_signal(session, number);
    else
        session->early_signal = number;
    return 0;
}

static int forward_signals(struct session *session, struct error *err)
{
    if (session->pid && session->early_signal) {
        send_signal(session, session->early_signal);
        session->early_signal = 0;
    }
    for (int number; (number = signals_next());) {
        if (forward_signal(session, number, err) < 0)
            return -1;
    }
    return 0;
}

static int end_stream(struct session *session, CURLcode result, struct error *err)
{
    session->is_over = true;
    if (exchange_finish(&session->stream, result, err) < 0 &&
        (err->code != ERR_UNAVAILABLE || !session->pid))
        return -1;
    if (!session->end)
        return error_set(err, ERR_UNAVAILABLE,
                         "the output was cut off before the command ended: the sandbox was killed "
                         "or paused, or the connection broke");
    return 0;
}

static int advance_transfers(struct session *session, struct error *err)
{
    int count;
    CURLMcode status = curl_multi_perform(session->transfers, &count);
    if (status != CURLM_OK)
        return error_set(err, ERR_INTERNAL, "libcurl: %s", curl_multi_strerror(status));

    for (const CURLMsg *done; (done = curl_multi_info_read(session->transfers, &count));) {
        CURLcode result = done->data.result;
        if (done->easy_handle == session->stream.client->curl)
            return end_stream(session, result, err);
        if (input_finish_call(&session->input, result, err) < 0 && !session->end)
            return -1;
    }
    return 0;
}

/* libcurl reports only POLLIN, which an empty pipe without a writer does not have. */
static bool is_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static int await_work(struct session *session, struct error *err)
{
    struct input *input = &session->input;
    bool wants_input = session->pid && input_wants_more(input);
    struct curl_waitfd watched[] = {
        { .fd = session->signals, .events = CURL_WAIT_POLLIN },
        { .fd = input->fd, .events = CURL_WAIT_POLLIN },
    };
    curl_multi_poll(session->transfers, watched, wants_input ? 2 : 1, POLL_MS, NULL);
    return wants_input && is_readable(input->fd) ? input_read(input, err) : 0;
}

static int pump(struct session *session, struct error *err)
{
    while (advance_transfers(session, err) == 0) {
        if (session->is_over || (session->pid && session->command->is_detached))
            return 0;
        if (forward_signals(session, err) < 0)
            return -1;
        input_advance(&session->input, session->pid);
        if (await_work(session, err) < 0)
            return -1;
    }
    return -1;
}

static void session_begin(struct session *session, const struct buffer *start)
{
    const struct command *command = session->command;
    struct client *client = command->envd->client;
    struct exchange *stream = &session->stream;
    *stream = (struct exchange){
        .client = client_clone(client, client->arena),
        .method = "POST",
        .path = "/process.Process/Start",
        .body = { start->data, start->len },
        .sink = receive,
        .context = session,
        .may_idle = true,
    };
    envd_route(command->envd, stream);
    exchange_add_header(stream, "Content-Type: application/connect+json");
    exchange_add_header(stream, "Keepalive-Ping-Interval: 30");
    if (command->timeout_ms)
        exchange_add_header(stream, "Connect-Timeout-Ms: %" PRId64, command->timeout_ms);
    exchange_begin(stream);

    session->control = *command->envd;
    session->control.client = client_clone(client, client->arena);
    session->control.client->timeout_s = CONTROL_TIMEOUT_S;
    session->transfers = curl_multi_init();
    input_init(&session->input, command->envd, session->transfers, command->input,
               command->has_pty);
    curl_multi_add_handle(session->transfers, stream->client->curl);
}

static void session_release(struct session *session)
{
    input_release(&session->input);
    curl_multi_remove_handle(session->transfers, session->stream.client->curl);
    curl_multi_cleanup(session->transfers);
    exchange_release(&session->stream);
    buffer_release(&session->reader.pending);
    json_decref(session->end);
}

int command_exit_status(const json_t *end)
{
    json_int_t code = json_integer_value(json_object_get(end, "exitCode"));
    if (code >= 0 && code <= UINT8_MAX)
        return (int)code;
    const char *cause = text_after(json_text_at(end, "status"), "signal: ");
    for (int number = 1; cause && number < NSIG; number++) {
        const char *name = strsignal(number);
        size_t len = strlen(name);
        if (strncasecmp(cause, name, len) == 0 && (!cause[len] || cause[len] == ' '))
            return EXIT_BY_SIGNAL + number;
    }
    return UINT8_MAX;
}

/* Such as that the command ran out of memory. Often the error only repeats the status. */
static void explain_end(const json_t *end)
{
    const char *reason = json_text_at(end, "error");
    if (*reason && !text_equal(reason, json_text_at(end, "status")))
        output_notice("%s", reason);
}

int command_run(const struct command *command, int *exit_status, struct error *err)
{
    auto_buffer struct buffer start = { 0 };
    struct session session = { .command = command };
    if (encode_start(command, &start, err) < 0 || signals_catch(&session.signals, err) < 0)
        return -1;

    void (*on_broken_pipe)(int) = signal(SIGPIPE, SIG_IGN);
    session_begin(&session, &start);
    int result = pump(&session, err);
    terminal_restore(&session.terminal);

    /* After a broken connection, the command may be wanted still: its sandbox may be paused. */
    if (result < 0 && session.pid && !session.end && err->code != ERR_UNAVAILABLE)
        send_signal(&session, SIGKILL);
    signals_release();
    if (result == 0) {
        explain_end(session.end);
        *exit_status = command_exit_status(session.end);
    }
    session_release(&session);
    signal(SIGPIPE, on_broken_pipe);
    return result;
}
