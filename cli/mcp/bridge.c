#include "mcp/bridge.h"

#include "base/text.h"
#include "mcp/handoff_tool.h"
#include "mcp/mappings.h"
#include "mcp/upstream.h"

#define META(key) "io.modelcontextprotocol/" key
#define BATCHING_VERSION "2025-03-26"

void bridge_init(struct bridge *bridge)
{
    bridge->id = id_new();
    pthread_mutex_init(&bridge->lock, NULL);
}

const char *mcp_modern_version(const json_t *message)
{
    const json_t *meta = json_object_get(json_object_get(message, "params"), "_meta");
    return json_string_value(json_object_get(meta, META("protocolVersion")));
}

json_t *mcp_error(const json_t *id, enum rpc_code code, const char *message)
{
    return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_repaired(message));
}

json_t *mcp_tool_failure(const char *message)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", json_repaired(message),
                     "isError", true);
}

static bool is_id(const json_t *id)
{
    return json_is_string(id) || json_is_integer(id);
}

static json_t *ask_api(struct bridge *bridge, const struct letter *letter, long *http_status)
{
    json_t *id = json_object_get(letter->message, "id");
    struct answer answer;
    struct error err;
    if (upstream_post(bridge, letter, &answer, &err) < 0) {
        *http_status = 502;
        return err.code == ERR_CANCELLED ? NULL : mcp_error(id, RPC_REFUSED, err.message);
    }
    /* A refusal may have come before the API read the message. */
    if (is_id(id))
        json_object_set(answer.body, "id", id);
    *http_status = answer.http_status;
    return answer.body;
}

static json_t *answer_locally(const struct letter *letter, json_t *result)
{
    if (result && mcp_modern_version(letter->message))
        json_object_update_new(result, json_pack("{ss s{s{ss ss}}}", "resultType", "complete",
                                                 "_meta", META("serverInfo"), "name", "paddock",
                                                 "version", PADDOCK_VERSION));
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", json_object_get(letter->message, "id"),
                     "result", result);
}

static struct answer deliver_one(struct bridge *bridge, const struct letter *letter)
{
    const char *method = json_text_at(letter->message, "method");
    const char *tool = json_text_at(json_object_get(letter->message, "params"), "name");
    bool offers_handoff = bridge->toolset->offers_handoff;
    if (offers_handoff && text_equal(method, "tools/call") && text_equal(tool, HANDOFF_TOOL) &&
        is_id(json_object_get(letter->message, "id")))
        return (struct answer){ 200, answer_locally(letter, handoff_tool_call(bridge, letter)) };

    struct answer answer;
    answer.body = ask_api(bridge, letter, &answer.http_status);
    json_t *result = json_object_get(answer.body, "result");
    if (offers_handoff && text_equal(method, "tools/list"))
        json_array_append_new(json_object_get(result, "tools"), handoff_tool_describe());
    mappings_apply(bridge, result);
    return answer;
}

struct answer bridge_deliver(struct bridge *bridge, const struct letter *letter)
{
    /* A batch that is not allowed goes on whole, for the API to refuse. */
    if (json_array_size(letter->message) == 0 ||
        !text_equal(letter->protocol_version ?: BATCHING_VERSION, BATCHING_VERSION))
        return deliver_one(bridge, letter);

    auto_json json_t *answers = json_array();
    struct letter member = *letter;
    for (size_t i = 0; (member.message = json_array_get(letter->message, i)); i++)
        json_array_append_new(answers, deliver_one(bridge, &member).body);
    return json_array_size(answers) ? (struct answer){ 200, TAKE(answers) }
                                    : (struct answer){ 202 };
}
