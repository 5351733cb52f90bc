#include "mcp/tool.h"

#include <stdarg.h>

#include "base/encoding.h"
#include "base/text.h"
#include "core/field_json.h"
#include "core/figures.h"
#include "mcp/errand.h"
#include "service/quota.h"

const struct field no_fields[] = { { 0 } };

static const struct field *fields_of(const struct tool *tool)
{
    return tool->fields ? tool->fields : tool->action->fields;
}

struct tool_list tool_list_begin(void)
{
    return (struct tool_list){ json_array() };
}

bool tool_list_add(struct tool_list *list, json_t *item)
{
    list->len += json_rendered_len(item) + 1;
    if (list->len <= RESULT_BUDGET || json_array_size(list->items) == 0)
        return json_array_append_new(list->items, item) == 0;
    json_decref(item);
    return false;
}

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
        { "inputSchema", fields_schema(fields_of(tool), FOR_MCP) },
        { "outputSchema", tool->result ? shapes_schema(tool->result) : NULL },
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
    case ERR_EXISTS:
        return "Use the one that exists, or choose another name.";
    case ERR_PAUSED:
        return "Resume the sandbox and call again.";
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

/* For the audit row of a call that is refused before its arguments are read. */
static const char *sandbox_named_in(json_t *arguments)
{
    const char *id = json_string_value(json_object_get(arguments, "sandbox_id"));
    return id ? id : json_string_value(json_object_get(arguments, "sandbox"));
}

static json_t *run(const struct tool *tool, struct call *call, json_t *arguments, struct error *err)
{
    const struct field *fields = fields_of(tool);
    void *args = arena_alloc(call->arena, tool->fields ? tool->args_size : tool->action->args_size);
    const char *bound_name = tool_client(call)->sandbox_name;
    call->sandbox_id = bound_name ? bound_name : sandbox_named_in(arguments);
    if (call_admit(call, tool->action, err) < 0 ||
        fields_decode(fields, arguments, FOR_MCP, call->arena, args, err) < 0 ||
        fields_check_required(fields, FOR_MCP, args, err) < 0)
        return NULL;
    return tool->run(call, args, err);
}

static json_t *text_content(json_t *text)
{
    return json_pack("{ss so}", "type", "text", "text", text);
}

/* It has no structured part, which some clients would check against the schema of success. */
static json_t *failure(struct invocation *invocation, const struct error *err)
{
    bool was_cut_off = err->code == ERR_CANCELLED;
    const char *text = arena_printf(
        invocation->call.arena, "%s. %s",
        was_cut_off ? "the call was cut off: its sandbox was killed, or the server is stopping"
                    : err->message,
        invocation->remedy ? invocation->remedy : remedy_for(err->code));
    return json_pack("{s[o] sb}", "content", text_content(json_of_text(text)), "isError", true);
}

/* Some clients drop `content`, and an image with it, where there is a structured part. */
static json_t *success(struct invocation *invocation, json_t *value)
{
    struct bytes text = json_render(invocation->call.arena, json_incref(value));
    bool is_structured = json_is_object(value) && !invocation->image;
    return json_pack("{s[oO*] sO* sb}", "content", text_content(json_of_bytes(text.data, text.len)),
                     invocation->image, "structuredContent", is_structured ? value : NULL,
                     "isError", false);
}

json_t *tool_call(const struct tool *tool, struct invocation *invocation, json_t *arguments)
{
    auto_arena struct arena arena = { 0 };
    struct call *call = &invocation->call;
    call->arena = &arena;

    struct error err;
    json_auto_t *value = run(tool, call, arguments, &err);
    call_finish(call, value ? NULL : &err);
    figures_note_tool(tool->name, value ? NULL : &err);

    json_t *result = value ? success(invocation, value) : failure(invocation, &err);
    if (invocation->meta)
        json_object_set_new(result, "_meta", TAKE(invocation->meta));
    json_decref(TAKE(invocation->image));
    call->arena = NULL;
    return result;
}

static struct invocation *invocation_of(struct call *call)
{
    return CONTAINER_OF(call, struct invocation, call);
}

const struct tool_client *tool_client(struct call *call)
{
    return invocation_of(call)->client;
}

void tool_prepare_create(struct call *call, struct create_args *args)
{
    const struct tool_client *client = tool_client(call);
    args->lasting = true;
    args->usual_type = client->default_type;
    if (!args->timers.timeout_s.set)
        args->timers.timeout_s = client->default_ttl_s;
}

struct maybe_int tool_lasting_timeout(struct call *call, struct maybe_int asked_s)
{
    asked_s = asked_s.set ? asked_s : tool_client(call)->default_ttl_s;
    return (struct maybe_int){ true, quota_timeout(&call->caller, asked_s, LASTING_TIMEOUT_S) };
}

void tool_progress(struct call *call, const char *fmt, ...)
{
    struct news news;
    va_list args;
    va_start(args, fmt);
    vsnprintf(news.text, sizeof news.text, fmt, args);
    va_end(args);
    errand_report(invocation_of(call)->errand, &news);
}

bool tool_was_cancelled(struct call *call)
{
    return errand_was_cancelled(invocation_of(call)->errand);
}

void tool_advise(struct call *call, const char *remedy)
{
    invocation_of(call)->remedy = remedy;
}

void tool_set_meta(struct call *call, const char *key, json_t *value)
{
    struct invocation *invocation = invocation_of(call);
    if (!invocation->meta)
        invocation->meta = json_object();
    json_object_set_new(invocation->meta, key, value);
}

void tool_show_image(struct call *call, const char *media_type, struct bytes data)
{
    auto_buffer struct buffer text = { 0 };
    base64_encode(&text, data.data, data.len);
    invocation_of(call)->image = json_pack("{ss ss ss}", "type", "image", "mimeType", media_type,
                                           "data", buffer_text(&text));
}
