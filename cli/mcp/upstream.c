#include "mcp/upstream.h"

#include <inttypes.h>

#include "base/encoding.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/http.h"
#include "mcp/events.h"

#define MAX_ANSWER (64 * MIB)

struct connection {
    struct connection *next;
    struct arena arena;
    struct client *client;
};

struct trip {
    const struct letter *letter;
    struct exchange exchange;
    struct events events;
    json_t *response;
};

static struct connection *take_connection(struct bridge *bridge)
{
    WITH_LOCK(&bridge->lock);
    struct connection *connection = bridge->idle;
    if (connection) {
        bridge->idle = connection->next;
        return connection;
    }
    connection = xcalloc(1, sizeof *connection);
    connection->client = client_clone(bridge->client, &connection->arena);
    return connection;
}

static void return_connection(struct bridge *bridge, struct connection *connection)
{
    WITH_LOCK(&bridge->lock);
    connection->next = bridge->idle;
    bridge->idle = connection;
}

static json_t *parse(const struct buffer *text)
{
    return json_loadb(buffer_text(text), text->len, JSON_ALLOW_NUL, NULL);
}

static int receive(void *context, const char *data, size_t len, struct error *err)
{
    struct trip *trip = context;
    struct events *events = &trip->events;
    if (trip->exchange.reply.len + events->pending.len + events->data.len + len > MAX_ANSWER)
        return error_set(err, ERR_TOO_LARGE, "the answer is larger than %zu MiB", MAX_ANSWER / MIB);
    const char *type = exchange_reply_header(&trip->exchange, "Content-Type");
    bool is_stream = type && text_after(type, "text/event-stream");
    buffer_append(is_stream ? &events->pending : &trip->exchange.reply, data, len);

    while (events_next(events)) {
        auto_json json_t *message = parse(&events->data);
        if (json_object_get(message, "method"))
            trip->letter->notify(trip->letter->context, message);
        else if (!trip->response)
            trip->response = TAKE(message);
    }
    return 0;
}

static int check_abandoned(void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                           UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    struct trip *trip = context;
    if (!trip->letter->is_abandoned(trip->letter->context))
        return 0;
    return error_set(&trip->exchange.failure, ERR_CANCELLED, "the request was cancelled");
}

/* A value that does not fit in a header travels as =?base64?...?= */
static void add_header(struct exchange *exchange, const char *name, const char *value)
{
    if (!value)
        return;
    auto_buffer struct buffer encoded = { 0 };
    base64_encode(&encoded, value, strlen(value));
    if (client_fits_header(value))
        exchange_add_header(exchange, "%s: %s", name, value);
    else
        exchange_add_header(exchange, "%s: =?base64?%s?=", name, buffer_text(&encoded));
}

static void add_headers(struct exchange *exchange, const struct bridge *bridge,
                        const struct letter *letter)
{
    add_header(exchange, "Content-Type", "application/json");
    add_header(exchange, "Accept", "application/json, text/event-stream");
    add_header(exchange, "MCP-Protocol-Version", letter->protocol_version);
    add_header(exchange, "Mcp-Method", letter->method_header);
    add_header(exchange, "Mcp-Name", letter->name_header);
    add_header(exchange, "X-Sandbox-Name", bridge->sandbox);
    add_header(exchange, "X-Paddock-Client", bridge->id.text);
    add_header(exchange, "X-Paddock-Local", "1");
    add_header(exchange, "X-Paddock-Default-Type", bridge->default_type);
    if (bridge->default_ttl_ms)
        exchange_add_header(exchange, "X-Paddock-Default-TTL: %" PRId64,
                            (bridge->default_ttl_ms + 999) / 1000);
}

static int perform(struct trip *trip, struct answer *answer, struct error *err)
{
    struct exchange *exchange = &trip->exchange;
    CURL *curl = exchange->client->curl;
    exchange_begin(exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_abandoned);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, trip);
    int result = exchange_finish(exchange, curl_easy_perform(curl), err);

    long status = exchange_status(exchange);
    auto_json json_t *body = TAKE(trip->response) ?: parse(&exchange->reply);
    /* The API's refusals are JSON-RPC errors already. */
    if (json_object_get(body, "jsonrpc") || json_is_array(body) || (result == 0 && status == 202)) {
        *answer = (struct answer){ status, TAKE(body) };
        return 0;
    }
    return result < 0 ? -1
                      : error_set(err, ERR_BAD_REPLY, "%s did not answer in MCP: check PADDOCK_URL",
                                  exchange->client->url);
}

int upstream_post(struct bridge *bridge, const struct letter *letter, struct answer *answer,
                  struct error *err)
{
    struct connection *connection = take_connection(bridge);
    auto_free char *text = json_dumps(letter->message, JSON_COMPACT | JSON_ENCODE_ANY);
    struct trip trip = {
        .letter = letter,
        .exchange = { connection->client,
                      "POST",
                      bridge->toolset->path,
                      { text, strlen(text) },
                      .sink = receive,
                      .context = &trip },
    };
    add_headers(&trip.exchange, bridge, letter);
    int result = perform(&trip, answer, err);
    exchange_release(&trip.exchange);
    events_release(&trip.events);
    return_connection(bridge, connection);
    return result;
}
