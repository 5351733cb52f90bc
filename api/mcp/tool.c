#include "mcp/tool.h"

#include "base/text.h"
#include "core/field_json.h"

const struct tool *toolset_find(const struct toolset *toolset, const char *name)
{
    for (const struct tool *const *tool = toolset->tools; *tool; tool++) {
        if (text_equal((*tool)->name, name))
            return *tool;
    }
    return NULL;
}

static json_t *describe(const struct tool *tool)
{
    const struct member annotations[] = {
        { "title", json_string(tool->title) },
        { "readOnlyHint", json_boolean(tool->hints & READ_ONLY) },
        { "destructiveHint", json_boolean(tool->hints & DESTRUCTIVE) },
        { "idempotentHint", json_boolean(tool->hints & (IDEMPOTENT | READ_ONLY)) },
        { "openWorldHint", json_boolean(tool->hints & OPEN_WORLD) },
    };
    const struct member members[] = {
        { "name", json_string(tool->name) },
        { "title", json_string(tool->title) },
        { "description", json_string(tool->description) },
        { "inputSchema", fields_schema(tool->action->fields, FOR_MCP) },
        { "annotations", json_of_members(annotations, ARRAY_LEN(annotations)) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

json_t *toolset_describe(const struct toolset *toolset, const struct caller *caller)
{
    json_t *tools = json_array();
    for (const struct tool *const *tool = toolset->tools; *tool; tool++) {
        if (caller_has(caller, (*tool)->action->scope))
            json_array_append_new(tools, describe(*tool));
    }
    return tools;
}

static const char *remedy_for(enum error_code code)
{
    switch (code) {
    case ERR_INVALID:
    case ERR_TOO_LARGE:
        return "Correct the arguments and call again.";
    case ERR_NOT_FOUND:
        return "Check the name against a listing.";
    case ERR_GONE:
        return "Create a new sandbox.";
    case ERR_FORBIDDEN:
        return "Ask the user for a key that allows this.";
    case ERR_NO_SPACE:
        return "Delete some files and call again.";
    case ERR_LIMIT:
    case ERR_UNAVAILABLE:
    case ERR_CLOSED:
        return "Wait a few seconds and call again.";
    case ERR_UNSUPPORTED:
        return "Do without it.";
    default:
        return "Check how things stand before you repeat the call.";
    }
}

static json_t *text_content(json_t *text)
{
    return json_pack("[{ss so}]", "type", "text", "text", text);
}

static json_t *run(const struct tool *tool, struct call *call, json_t *arguments, struct error *err)
{
    const struct action *action = tool->action;
    void *args = arena_alloc(call->arena, action->args_size);
    call->sandbox_id = json_string_value(json_object_get(arguments, "sandbox_id"));
    if (call_admit(call, action, err) < 0 ||
        fields_decode(action->fields, arguments, FOR_MCP, call->arena, args, err) < 0 ||
        fields_check_required(action->fields, FOR_MCP, args, err) < 0)
        return NULL;
    return tool->run(call, args, err);
}

json_t *tool_call(const struct tool *tool, struct call *call, json_t *arguments)
{
    struct error err;
    json_t *result = run(tool, call, arguments, &err);
    call_finish(call, result ? NULL : &err);

    /* No structured part on failure: some clients would check it against the success schema. */
    if (!result) {
        const char *text = arena_printf(call->arena, "%s. %s", err.message, remedy_for(err.code));
        return json_pack("{so sb}", "content", text_content(json_of_text(text)), "isError", true);
    }
    struct bytes text = json_render(call->arena, json_incref(result));
    return json_pack("{so so sb}", "content", text_content(json_of_bytes(text.data, text.len)),
                     "structuredContent", result, "isError", false);
}
