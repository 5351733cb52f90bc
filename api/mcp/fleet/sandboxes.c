/* Tools that make, list and end sandboxes. */
#include "mcp/fleet/tools.h"
#include "service/template.h"
#include "service/type.h"

const struct shape sandbox_shape[] = { SANDBOX_SHAPE, { 0 } };

json_t *view_sandbox(const struct sandbox *sandbox)
{
    const Control__Status *status = sandbox->status;
    bool has_deadline = status->state == CONTROL__STATE__RUNNING && status->deadline_ms;
    uint32_t idle_s = status->policy->idle_timeout_s;
    const struct member members[] = {
        { "sandbox_id", json_string(sandbox->id) },
        { "name", json_of_text(sandbox->name) },
        { "status", json_string(sandbox_state_name(status->state)) },
        { "unreachable_since",
          sandbox->unreachable_ms ? json_of_time(sandbox->unreachable_ms) : NULL },
        { "template",
          json_of_text(sandbox->template_name ? sandbox->template_name : sandbox->template_id) },
        { "runtime", json_of_text(status->runtime) },
        { "type", json_of_text(sandbox->type) },
        { "gpu_count",
          sandbox->resources->gpu_count ? json_integer(sandbox->resources->gpu_count) : NULL },
        { "metadata", json_of_pairs(&sandbox->metadata) },
        { "started_at", json_of_time(sandbox->created_us / 1000) },
        { "end_at", has_deadline ? json_of_time(status->deadline_ms) : NULL },
        { "on_timeout",
          has_deadline ? json_string(expiry_name(status->policy->on_deadline)) : NULL },
        { "idle_timeout_seconds", idle_s ? json_integer(idle_s) : NULL },
        { "safe_from_node_loss",
          status->state == CONTROL__STATE__PAUSED ? json_boolean(sandbox->is_stored) : NULL },
        { "end_reason", *status->end_reason ? json_of_text(status->end_reason) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *run_list(struct call *call, void *args, struct error *err)
{
    struct sandbox_list list;
    if (sandbox_list(call, args, &list, err) < 0)
        return NULL;

    struct tool_list views = tool_list_begin();
    for (size_t i = 0; i < list.count; i++) {
        if (!tool_list_add(&views, view_sandbox(&list.items[i])))
            sandbox_list_shorten(&list, i, call->arena);
    }
    return json_pack("{so ss*}", "sandboxes", views.items, "next_token", list.next_token);
}

static const struct shape list_shape[] = {
    { "sandboxes", SHAPE_OBJECT, REPEATED, sandbox_shape },
    { "next_token", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

const struct tool list_tool = {
    .name = "sandboxes_list",
    .title = "List sandboxes",
    .description =
        "List your running and paused sandboxes, newest first. Filter by metadata to "
        "find those of one owner or task. If next_token is returned, there are more.",
    .hints = READ_ONLY,
    .action = &sandbox_list_action,
    .result = list_shape,
    .run = run_list,
};

static json_t *view_template(struct call *call, const struct template_record *record)
{
    const char *description =
        record->source_sandbox_id
            ? arena_printf(call->arena, "A snapshot of sandbox %s.", record->source_sandbox_id)
            : record->image->description;
    return json_pack("{so so so}", "template", json_of_text(template_reference(call, record)),
                     "description", json_of_text(description), "type",
                     json_of_text(template_type(record)));
}

static json_t *view_type(const struct sandbox_type *type)
{
    const struct member members[] = {
        { "type", json_string(type->name) },
        { "cpu_count", json_integer(type->resources.cpu_count) },
        { "memory_mb", json_integer((json_int_t)type->resources.memory_mib) },
        { "disk_size_mb", json_integer((json_int_t)type->resources.disk_mib) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *run_templates(struct call *call, void *args, struct error *err)
{
    struct template_list list;
    struct type_list types;
    if (template_list(call, args, &list, err) < 0 || type_list(call, &types, err) < 0)
        return NULL;

    json_t *templates = json_array(), *sizes = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(templates, view_template(call, &list.items[i]));
    for (size_t i = 0; i < types.count; i++)
        json_array_append_new(sizes, view_type(&types.items[i]));
    return json_pack("{so so ss*}", "templates", templates, "types", sizes, "next_token",
                     list.next_token);
}

static const struct shape template_shape[] = {
    { "template", SHAPE_TEXT },
    { "description", SHAPE_TEXT },
    { "type", SHAPE_TEXT },
    { 0 },
};

static const struct shape type_shape[] = {
    { "type", SHAPE_TEXT },
    { "cpu_count", SHAPE_INT },
    { "memory_mb", SHAPE_INT },
    { "disk_size_mb", SHAPE_INT },
    { 0 },
};

static const struct shape templates_shape[] = {
    { "templates", SHAPE_OBJECT, REPEATED, template_shape },
    { "types", SHAPE_OBJECT, REPEATED, type_shape },
    { "next_token", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

const struct tool templates_tool = {
    .name = "sandbox_templates",
    .title = "List templates",
    .description =
        "List the templates and snapshots that sandbox_create can start from, and the "
        "sizes (types) that it can give a sandbox.",
    .hints = READ_ONLY,
    .action = &template_list_action,
    .result = templates_shape,
    .run = run_templates,
};

static json_t *run_create(struct call *call, void *args, struct error *err)
{
    tool_prepare_create(call, args);
    struct sandbox sandbox;
    return sandbox_create(call, args, &sandbox, err) < 0 ? NULL : view_sandbox(&sandbox);
}

const struct tool create_tool = {
    .name = "sandbox_create",
    .title = "Create a sandbox",
    .description =
        "Start an isolated Linux sandbox and return its sandbox_id once it is ready. No argument "
        "is needed. The base template is Debian with Python, Node, git, a C compiler and sudo. "
        "After ttl_seconds (an hour by default) it pauses, keeping files and processes, and the "
        "next call wakes it; a paused one is deleted after 7 days. Set metadata such as owner and "
        "task_id, so that it can be found and cleaned up.",
    .action = &sandbox_create_action,
    .result = sandbox_shape,
    .run = run_create,
};

static json_t *run_get(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    struct sandbox sandbox;
    return sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ? NULL : view_sandbox(&sandbox);
}

const struct tool get_tool = {
    .name = "sandbox_get",
    .title = "Describe a sandbox",
    .description = "Return a sandbox's status, deadline and metadata, without waking it.",
    .hints = READ_ONLY,
    .action = &sandbox_get_action,
    .result = sandbox_shape,
    .run = run_get,
};

static json_t *run_kill(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    if (sandbox_kill(call, args, err) < 0)
        return NULL;
    return json_pack("{ss ss}", "sandbox_id", args->sandbox_id, "status", "killed");
}

const struct tool kill_tool = {
    .name = "sandbox_kill",
    .title = "Kill a sandbox",
    .description =
        "End a sandbox for good, deleting its files. Copy out or push what you want to "
        "keep first.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &sandbox_kill_action,
    .result =
        (const struct shape[]){ { "sandbox_id", SHAPE_TEXT }, { "status", SHAPE_TEXT }, { 0 } },
    .run = run_kill,
};
