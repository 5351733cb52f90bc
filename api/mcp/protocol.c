#include "mcp/protocol.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"
#include "service/pending_call.h"

#define META(key) "io.modelcontextprotocol/" key
#define MODERN_VERSION "2026-07-28"
#define LATEST_LEGACY_VERSION "2025-11-25"
#define BATCHING_VERSION "2025-03-26"
#define CACHE_MS 300000
#define MAX_BATCH 100
#define MAX_BATCH_ANSWER (16 * MIB)

enum rpc_code {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    REFUSED = -32000,
    CANCELLED = -32800,
    HEADER_MISMATCH = -32020,
    UNSUPPORTED_VERSION = -32022,
};

static const char *const legacy_versions[] = { LATEST_LEGACY_VERSION, "2025-06-18",
                                               BATCHING_VERSION, "2024-11-05" };

struct exchange {
    struct call *call;
    struct errand *errand; /* NULL unless a tool may run */
    const struct toolset *toolset;
    struct mcp_headers headers;
    json_t *id, *params, *meta; /* borrowed; may be NULL */
    const char *method;
    bool modern;
    bool has_no_room; /* in the answer to its batch */
};

static bool is_legacy_version(const char *version)
{
    for (size_t i = 0; i < ARRAY_LEN(legacy_versions); i++) {
        if (text_equal(version, legacy_versions[i]))
            return true;
    }
    return false;
}

static json_t *supported_versions(void)
{
    json_t *versions = json_pack("[s]", MODERN_VERSION);
    for (size_t i = 0; i < ARRAY_LEN(legacy_versions); i++)
        json_array_append_new(versions, json_string(legacy_versions[i]));
    return versions;
}

/* NULL also for one with a NUL, or a name could mean one thing to a gateway and another to us. */
static const char *text_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static struct mcp_answer failure(json_t *id, unsigned http_status, enum rpc_code code,
                                 const char *message)
{
    return (struct mcp_answer){ http_status,
                                json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error",
                                          "code", code, "message", json_of_text(message)) };
}

json_t *mcp_refusal(const struct error *err)
{
    return failure(NULL, 0, REFUSED, err->message).body;
}

static json_t *server_info(void)
{
    return json_pack("{ss ss ss}", "name", "paddock", "title", "Paddock", "version",
                     PADDOCK_VERSION);
}

static struct mcp_answer success(const struct exchange *exchange, json_t *result)
{
    if (exchange->modern) {
        json_auto_t *marks = json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                       META("serverInfo"), server_info());
        json_object_update_recursive(result, marks);
    }
    return (struct mcp_answer){ 200, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", exchange->id,
                                               "result", result) };
}

static struct mcp_answer cacheable(const struct exchange *exchange, json_t *result)
{
    if (exchange->modern)
        json_object_update_new(result,
                               json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "private"));
    return success(exchange, result);
}

static json_t *introduction(const struct exchange *exchange)
{
    return json_pack("{s{s{}} ss}", "capabilities", "tools", "instructions",
                     exchange->toolset->instructions);
}

static struct mcp_answer on_initialize(const struct exchange *exchange)
{
    const char *asked = text_at(exchange->params, "protocolVersion");
    json_t *result = introduction(exchange);
    json_object_set_new(result, "protocolVersion",
                        json_string(is_legacy_version(asked) ? asked : LATEST_LEGACY_VERSION));
    json_object_set_new(result, "serverInfo", server_info());
    return success(exchange, result);
}

static struct mcp_answer on_discover(const struct exchange *exchange)
{
    json_t *result = introduction(exchange);
    json_object_set_new(result, "supportedVersions", supported_versions());
    return cacheable(exchange, result);
}

static struct mcp_answer on_ping(const struct exchange *exchange)
{
    return success(exchange, json_object());
}

static struct mcp_answer on_list(const struct exchange *exchange)
{
    json_t *tools = toolset_describe(exchange->toolset, &exchange->call->caller);
    return cacheable(exchange, json_pack("{so}", "tools", tools));
}

static struct mcp_answer on_call(const struct exchange *exchange)
{
    const char *name = text_at(exchange->params, "name");
    json_t *arguments = json_object_get(exchange->params, "arguments");
    if (!name || (arguments && !json_is_object(arguments) && !json_is_null(arguments)))
        return failure(exchange->id, 200, INVALID_PARAMS,
                       "tools/call needs a string `name`, and `arguments` must be an object");

    const struct tool *tool = toolset_find(exchange->toolset, name);
    if (!tool)
        return failure(exchange->id, 200, INVALID_PARAMS,
                       arena_printf(exchange->call->arena, "there is no tool '%.64s'", name));
    /* The dispatcher refuses and audits a missing scope. An OAuth client is then told by a 403. */
    struct invocation invocation = { *exchange->call, &exchange->headers.client, exchange->errand };
    json_t *result = tool_call(tool, &invocation, arguments);
    if (exchange->headers.token_scopes & SCOPE_BIT(tool->action->scope))
        return success(exchange, result);
    json_decref(result);
    struct mcp_answer answer =
        failure(exchange->id, 403, REFUSED, "the token lacks that tool's scope");
    answer.missing_scope = tool->action->scope;
    return answer;
}

static const struct {
    const char *name;
    bool legacy, modern;
    struct mcp_answer (*answer)(const struct exchange *exchange);
} methods[] = {
    { "initialize", .legacy = true, .answer = on_initialize },
    { "ping", .legacy = true, .answer = on_ping },
    { "server/discover", .modern = true, .answer = on_discover },
    { "tools/list", .legacy = true, .modern = true, .answer = on_list },
    { "tools/call", .legacy = true, .modern = true, .answer = on_call },
};

/* A value that does not fit in a header travels as =?base64?...?= */
static bool header_says(const char *header, const char *value)
{
    const char *encoded = header ? text_after(header, "=?base64?") : NULL;
    if (!encoded || !text_ends_with(encoded, "?="))
        return text_equal(header, value);
    auto_buffer struct buffer decoded = { 0 };
    return base64_decode(&decoded, encoded, strlen(encoded) - 2) && value &&
           decoded.len == strlen(value) && text_equal(buffer_text(&decoded), value);
}

static struct mcp_answer refuse_version(const struct exchange *exchange, const char *version)
{
    struct mcp_answer answer =
        failure(exchange->id, 400, UNSUPPORTED_VERSION, "that protocol version is not supported");
    json_object_set_new(json_object_get(answer.body, "error"), "data",
                        json_pack("{so so}", "supported", supported_versions(), "requested",
                                  json_of_text(version)));
    return answer;
}

/* An answer with no status if all is well. The order is the specification's. */
static struct mcp_answer check_modern(const struct exchange *exchange)
{
    const struct mcp_headers *headers = &exchange->headers;
    const char *version = text_at(exchange->meta, META("protocolVersion"));
    json_t *id = exchange->id;

    if (!exchange->meta && !text_equal(headers->protocol_version, MODERN_VERSION))
        return refuse_version(exchange, headers->protocol_version);
    if (!version || !json_is_object(json_object_get(exchange->meta, META("clientCapabilities"))))
        return failure(id, 400, INVALID_PARAMS,
                       "_meta lacks protocolVersion or clientCapabilities");
    if (!text_equal(headers->protocol_version, version))
        return failure(id, 400, HEADER_MISMATCH, "MCP-Protocol-Version must equal that in _meta");
    if (!text_equal(version, MODERN_VERSION))
        return refuse_version(exchange, version);
    if (!header_says(headers->method, exchange->method))
        return failure(id, 400, HEADER_MISMATCH, "Mcp-Method must equal the method");
    if (text_equal(exchange->method, "tools/call") &&
        !header_says(headers->name, text_at(exchange->params, "name")))
        return failure(id, 400, HEADER_MISMATCH, "Mcp-Name must equal the tool's name");
    return (struct mcp_answer){ 0 };
}

static struct mcp_answer answer_request(const struct exchange *exchange)
{
    struct mcp_answer refusal =
        exchange->modern ? check_modern(exchange) : (struct mcp_answer){ 0 };
    if (refusal.http_status)
        return refusal;

    for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
        if (text_equal(methods[i].name, exchange->method) &&
            (exchange->modern ? methods[i].modern : methods[i].legacy))
            return methods[i].answer(exchange);
    }
    return failure(
        exchange->id, exchange->modern ? 404 : 200, METHOD_NOT_FOUND,
        arena_printf(exchange->call->arena, "there is no method '%.64s'", exchange->method));
}

/* NULL unless it is a string or a whole number. */
static json_t *id_at(const json_t *object, const char *key)
{
    json_t *id = json_object_get(object, key);
    return json_is_string(id) || json_is_integer(id) ? id : NULL;
}

static json_t *meta_at(const json_t *message, const char *key)
{
    return json_object_get(json_object_get(json_object_get(message, "params"), "_meta"), key);
}

static bool is_modern(const struct mcp_headers *headers, const json_t *message)
{
    return meta_at(message, META("protocolVersion")) ||
           (headers->protocol_version && !is_legacy_version(headers->protocol_version));
}

/* With no session, this is all that tells one client's request from another's. */
static const char *handle_of(struct arena *arena, const struct mcp_headers *headers, json_t *id)
{
    return json_render(arena, json_pack("[oO]", json_of_text(headers->sender), id)).data;
}

/* A notification gets no answer, so one that cannot be acted on is only logged. */
static struct mcp_answer take_notification(const struct exchange *exchange)
{
    struct call *call = exchange->call;
    json_t *id = id_at(exchange->params, "requestId");
    struct error err;
    if (text_equal(exchange->method, "notifications/cancelled") && id &&
        pending_call_cancel(call, handle_of(call->arena, &exchange->headers, id), &err) < 0)
        log_warn("a cancellation was lost: %s", err.message);
    return (struct mcp_answer){ 202 };
}

static struct mcp_answer answer_message(struct exchange exchange, json_t *message)
{
    json_t *id = json_object_get(message, "id");
    exchange.id = id_at(message, "id");
    exchange.method = text_at(message, "method");
    exchange.params = json_object_get(message, "params");
    exchange.meta = json_object_get(exchange.params, "_meta");
    exchange.modern = is_modern(&exchange.headers, message);

    bool is_response = !exchange.method && !exchange.modern &&
                       (json_object_get(message, "result") || json_object_get(message, "error"));
    if (!text_equal(text_at(message, "jsonrpc"), "2.0") || (!exchange.method && !is_response))
        return failure(exchange.id, 400, INVALID_REQUEST,
                       "a message needs \"jsonrpc\": \"2.0\" and a string `method`");
    if (is_response || !id)
        return take_notification(&exchange);
    if (!exchange.id)
        return failure(NULL, 400, INVALID_REQUEST, "`id` must be a string or a whole number");
    if (exchange.params && !json_is_object(exchange.params) && !json_is_null(exchange.params))
        return failure(id, 400, INVALID_REQUEST, "`params` must be an object");
    if (exchange.has_no_room)
        return failure(id, 200, REFUSED, "this was not run: the batch's answer is too large");
    return answer_request(&exchange);
}

static struct mcp_answer answer_batch(struct exchange exchange, json_t *messages)
{
    const char *version = exchange.headers.protocol_version;
    size_t count = json_array_size(messages);
    if ((version && !text_equal(version, BATCHING_VERSION)) || count == 0 || count > MAX_BATCH)
        return failure(NULL, 400, INVALID_REQUEST,
                       "a batch needs protocol version " BATCHING_VERSION " and 1 to 100 messages");

    json_auto_t *responses = json_array();
    for (size_t i = 0, len = 0; i < count; i++) {
        exchange.has_no_room = len > MAX_BATCH_ANSWER;
        json_t *response = answer_message(exchange, json_array_get(messages, i)).body;
        if (!response)
            continue;
        len += json_rendered_len(response);
        json_array_append_new(responses, response);
    }
    return json_array_size(responses) ? (struct mcp_answer){ 200, json_incref(responses) }
                                      : (struct mcp_answer){ 202 };
}

bool mcp_read(struct call *call, struct bytes body, struct mcp_request *request,
              struct mcp_answer *refusal)
{
    struct error err;
    json_t *input = json_parse(call->arena, body, &err);
    json_t *id = id_at(input, "id");
    size_t members = json_array_size(input);
    if (call_spend(call, members > 1 && members <= MAX_BATCH ? (int64_t)members : 1, &err) < 0) {
        *refusal = failure(id, error_form(err.code)->http_status, REFUSED, err.message);
        return false;
    }
    if (!input) {
        *refusal = failure(NULL, 400, PARSE_ERROR, err.message);
        return false;
    }

    request->input = input;
    request->runs_tools = members > 0 || text_equal(text_at(input, "method"), "tools/call");
    request->hang_up_cancels = is_modern(&request->headers, input);
    if (id && !request->hang_up_cancels)
        request->handle = handle_of(call->arena, &request->headers, id);
    json_t *token = meta_at(input, "progressToken");
    request->progress_token = json_is_string(token) || json_is_number(token) ? token : NULL;
    return true;
}

struct mcp_answer mcp_answer(const struct mcp_request *request, struct call *call,
                             struct errand *errand)
{
    struct exchange exchange = { call, errand, request->toolset, request->headers };
    return json_is_array(request->input) ? answer_batch(exchange, request->input)
                                         : answer_message(exchange, request->input);
}

json_t *mcp_progress(const struct mcp_request *request, int64_t count, const char *message)
{
    return json_pack("{ss ss s{sO sI so*}}", "jsonrpc", "2.0", "method", "notifications/progress",
                     "params", "progressToken", request->progress_token, "progress",
                     (json_int_t)count, "message", *message ? json_of_text(message) : NULL);
}

json_t *mcp_cancellation(const struct mcp_request *request)
{
    json_t *id = id_at(request->input, "id");
    return failure(id, 0, CANCELLED, "the request was cancelled").body;
}
