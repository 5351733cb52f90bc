/* Three headers, then a body: each request gets one response, and only a tool's exact name runs it.
 */
#include "core/figures.h"
#include "fuzz.h"
#include "mcp/protocol.h"
#include "service/pending_call.h"

/* ---- In place of all that needs a database ---- */

int call_spend(struct call *call, int64_t requests, struct error *err)
{
    int64_t limit = call->caller.limits.rate_limit;
    return requests > limit ? error_set(err, ERR_LIMIT, "over the limit") : 0;
}

int call_admit(struct call *call, const struct action *action, struct error *err)
{
    return caller_has(&call->caller, action->scope) ? 0 : error_set(err, ERR_FORBIDDEN, "no scope");
}

void call_finish(UNUSED struct call *call, UNUSED const struct error *failure)
{
}

void figures_note_tool(UNUSED const char *tool, UNUSED const struct error *failure)
{
}

int pending_call_cancel(UNUSED struct call *call, const char *handle, UNUSED struct error *err)
{
    assert(*handle == '[');
    return 0;
}

/* ---- A toolset ---- */

static json_t *run_echo(struct call *call, void *args, struct error *err)
{
    const char *text = *(const char **)args;
    tool_set_meta(call, "echoed", json_true());
    if (!text_equal(text, "fail"))
        return json_pack("{ss}", "text", text);
    error_format(err, ERR_CONFLICT, "as asked");
    return NULL;
}

static const struct field fields[] = { { "text", FIELD_TEXT, 0, "Any.", .required = true }, { 0 } };
static const struct action action = { "echo", "Echo.", SCOPE_EXEC, fields, sizeof(const char *) };
static const struct shape shape[] = { { "text", SHAPE_TEXT }, { 0 } };
static const struct tool echo = { "echo",          "Echo",         "Echo.", .action = &action,
                                  .result = shape, .run = run_echo };
static const struct toolset toolset = { "/mcp", "Echo.",
                                        (const struct tool *const[]){ &echo, NULL } };

/* ---- What must hold ---- */

static bool says(const json_t *object, const char *key, const char *text)
{
    json_auto_t *expected = json_string(text);
    return json_equal(json_object_get(object, key), expected);
}

static void check_response(const json_t *message, const json_t *response)
{
    json_t *id = json_object_get(message, "id"), *result = json_object_get(response, "result");
    json_t *error = json_object_get(response, "error");
    bool has_id = json_is_string(id) || json_is_integer(id);
    assert(says(response, "jsonrpc", "2.0") && !result != !error);
    assert(json_equal(json_object_get(response, "id"), has_id ? id : json_null()));
    if (error) {
        assert(json_integer_value(json_object_get(error, "code")) < 0);
        assert(json_string_length(json_object_get(error, "message")) > 0);
        return;
    }
    assert(has_id && says(message, "jsonrpc", "2.0"));
    assert(!json_object_get(result, "content") ||
           (says(message, "method", "tools/call") &&
            says(json_object_get(message, "params"), "name", "echo")));
}

/* A batch is answered as its messages are one by one. */
static void check_batch(struct mcp_request request, struct call *call, const json_t *responses)
{
    const json_t *messages = request.input;
    size_t answered = 0;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        request.input = json_array_get(messages, i);
        json_auto_t *alone = json_is_array(request.input)
                                 ? json_incref(json_array_get(responses, answered))
                                 : mcp_answer(&request, call, NULL).body;
        if (!alone)
            continue;
        check_response(request.input, alone);
        assert(json_equal(alone, json_array_get(responses, answered++)));
    }
    assert(answered == json_array_size(responses));
}

static const char *take_header(struct bytes *input, struct arena *arena)
{
    const char *value = take_line(input, arena);
    return *value ? value : NULL;
}

void fuzz(struct bytes input, struct arena *arena)
{
    uint8_t choice = take_byte(&input);
    struct mcp_request request = { &toolset,
                                   { .sender = "", .token_scopes = choice & 1 ? 0 : ALL_SCOPES } };
    struct call call = { .arena = arena,
                         .caller.scopes = choice & 2 ? 0 : request.headers.token_scopes };
    call.caller.limits.rate_limit = choice & 4 ? 0 : 100;
    request.headers.protocol_version = take_header(&input, arena);
    request.headers.method = take_header(&input, arena);
    request.headers.name = take_header(&input, arena);

    struct mcp_answer answer;
    if (mcp_read(&call, input, &request, &answer))
        answer = mcp_answer(&request, &call, NULL);
    json_auto_t *body = answer.body;
    const json_t *given = json_parse(arena, input, &(struct error){ 0 });
    assert((answer.http_status == 202) == !body);
    assert((answer.http_status == 403) == (answer.missing_scope == SCOPE_EXEC));
    assert(request.runs_tools || !json_object_get(json_object_get(body, "result"), "content"));

    if (json_is_object(body))
        check_response(given, body);
    else if (json_is_array(given))
        check_batch(request, &call, body);
    else
        assert(!body && !(json_object_get(given, "id") && says(given, "method", "tools/call")));
}
