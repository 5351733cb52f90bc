#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/written.h"
#include "mcp/transport.h"
#include "output.h"

#define MAX_IN_FLIGHT 256
#define BLOCK_LEN (64 * KIB)

struct session {
    struct bridge *bridge;
    pthread_mutex_t output_lock;
    pthread_mutex_t lock;
    pthread_cond_t one_ended;
    struct flight *flights;
    size_t flight_count;
    char legacy_version[32]; /* from the handshake */
    _Atomic bool is_deaf;    /* stdout has closed */
};

/* A message on its way. */
struct flight {
    struct flight *next;
    struct session *session;
    json_t *message;
    char legacy_version[32];
    _Atomic bool is_cancelled;
};

static void say(struct session *session, const json_t *message)
{
    auto_free char *text = json_dumps(message, JSON_COMPACT);
    size_t len = strlen(text);
    text[len] = '\n';
    WITH_LOCK(&session->output_lock);
    if (fd_write_all(STDOUT_FILENO, text, len + 1, NO_DEADLINE, &(struct error){ 0 }) < 0)
        session->is_deaf = true;
}

static void refuse(struct session *session, const json_t *id, enum rpc_code code, const char *why)
{
    auto_json json_t *refusal = mcp_error(id, code, why);
    say(session, refusal);
}

static bool is_abandoned(void *context)
{
    const struct flight *flight = context;
    return flight->is_cancelled || flight->session->is_deaf;
}

static void notify(void *context, const json_t *notification)
{
    const struct flight *flight = context;
    if (!flight->is_cancelled)
        say(flight->session, notification);
}

static json_t *deliver(struct flight *flight)
{
    const json_t *message = flight->message;
    struct letter letter = { message, mcp_modern_version(message), .notify = notify,
                             .is_abandoned = is_abandoned, .context = flight };
    if (letter.protocol_version) {
        letter.method_header = json_string_value(json_object_get(message, "method"));
        letter.name_header =
            json_string_value(json_object_get(json_object_get(message, "params"), "name"));
    } else if (*flight->legacy_version) {
        letter.protocol_version = flight->legacy_version;
    }
    json_t *answer = bridge_deliver(flight->session->bridge, &letter).body;

    bool is_notification = json_object_get(message, "method") && !json_object_get(message, "id");
    if (answer && is_notification)
        output_notice("%s", json_text_at(json_object_get(answer, "error"), "message"));
    else if (answer)
        notify(flight, answer);
    return answer;
}

static void land(struct flight *flight)
{
    struct session *session = flight->session;
    WITH_LOCK(&session->lock);
    struct flight **link = &session->flights;
    while (*link != flight)
        link = &(*link)->next;
    *link = flight->next;
    json_decref(flight->message);
    free(flight);
    session->flight_count--;
    pthread_cond_signal(&session->one_ended);
}

static void *fly(void *flight)
{
    json_decref(deliver(flight));
    land(flight);
    return NULL;
}

static void wait_for_fewer_than(struct session *session, size_t count)
{
    WITH_LOCK(&session->lock);
    while (session->flight_count >= count)
        pthread_cond_wait(&session->one_ended, &session->lock);
}

/* Takes `message`. */
static struct flight *board(struct session *session, json_t *message)
{
    wait_for_fewer_than(session, MAX_IN_FLIGHT);
    WITH_LOCK(&session->lock);
    struct flight *flight = xmalloc(sizeof *flight);
    *flight = (struct flight){ session->flights, session, message };
    memcpy(flight->legacy_version, session->legacy_version, sizeof flight->legacy_version);
    session->flight_count++;
    return session->flights = flight;
}

/* Closing the request is the whole cancel in the modern era. Returns whether the API must be told.
 */
static bool cancel(struct session *session, const json_t *id)
{
    WITH_LOCK(&session->lock);
    for (struct flight *flight = session->flights; flight; flight = flight->next) {
        if (json_equal(json_object_get(flight->message, "id"), id)) {
            flight->is_cancelled = true;
            return !mcp_modern_version(flight->message);
        }
    }
    return false;
}

/* What follows the handshake needs its outcome, so it gets no thread. */
static void shake_hands(struct session *session, struct flight *flight)
{
    auto_json json_t *answer = deliver(flight);
    text_copy(session->legacy_version, sizeof session->legacy_version,
              json_text_at(json_object_get(answer, "result"), "protocolVersion"));
    land(flight);
}

static void take_line(struct session *session, const char *line, size_t len)
{
    const char *start = written_unmarked((struct bytes){ line, len }).data;
    if (start + strspn(start, " \t\r") >= line + len)
        return;
    json_error_t problem;
    auto_json json_t *message =
        json_loadb(start, (size_t)(line + len - start), JSON_ALLOW_NUL, &problem);
    if (!message) {
        refuse(session, NULL, RPC_PARSE_ERROR, problem.text);
        return;
    }
    const char *method = json_text_at(message, "method");
    if (text_equal(method, "notifications/cancelled") &&
        !cancel(session, json_object_get(json_object_get(message, "params"), "requestId")))
        return;

    bool is_handshake = text_equal(method, "initialize");
    struct flight *flight = board(session, TAKE(message));
    pthread_t thread;
    if (is_handshake)
        shake_hands(session, flight);
    else if (pthread_create(&thread, NULL, fly, flight) == 0)
        pthread_detach(thread);
    else
        fly(flight);
}

static int read_lines(struct session *session, struct error *err)
{
    auto_buffer struct buffer input = { 0 };
    bool is_too_long = false;
    while (!session->is_deaf) {
        size_t scanned = input.len;
        ssize_t got = fd_read_some(STDIN_FILENO, buffer_reserve(&input, BLOCK_LEN), BLOCK_LEN,
                                   NO_DEADLINE, err);
        if (got < 0)
            return error_wrap(err, "stdin");
        buffer_commit(&input, (size_t)got);
        if (got == 0)
            buffer_puts(&input, "\n");

        for (const char *end; (end = memchr(input.data + scanned, '\n', input.len - scanned));) {
            size_t len = (size_t)(end - input.data);
            if (is_too_long)
                refuse(session, NULL, RPC_INVALID_REQUEST, "a message may have at most 16 MiB");
            else
                take_line(session, input.data, len);
            buffer_consume(&input, len + 1);
            is_too_long = false;
            scanned = 0;
        }
        if (got == 0)
            break;
        if (input.len > MCP_MAX_MESSAGE) {
            is_too_long = true;
            buffer_consume(&input, input.len);
        }
    }
    return 0;
}

int transport_serve_stdio(struct bridge *bridge, struct error *err)
{
    /* Static, because the last thread may still be leaving the lock when we return. */
    static struct session session = { .output_lock = PTHREAD_MUTEX_INITIALIZER,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .one_ended = PTHREAD_COND_INITIALIZER };
    session.bridge = bridge;
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();
    int result = read_lines(&session, err);
    wait_for_fewer_than(&session, 1);
    return result;
}
