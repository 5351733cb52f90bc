/* Tools that make, list, start, stop and end named sandboxes. */
#include <strings.h>

#include "base/text.h"
#include "mcp/named/mappings.h"
#include "mcp/named/tools.h"
#include "service/tunnel.h"

static const struct shape sandbox_shape[] = {
    { "id", SHAPE_TEXT },
    { "name", SHAPE_TEXT },
    { "status", SHAPE_TEXT },
    { "agent", SHAPE_TEXT },
    { "runtime", SHAPE_TEXT },
    { "created_at", SHAPE_TEXT },
    { "usage", SHAPE_OBJECT, OPTIONAL, usage_shape },
    { "ports", SHAPE_OBJECT, OPTIONAL | REPEATED, mapping_shape },
    { "tunnel", SHAPE_OBJECT, OPTIONAL, tunnel_shape },
    { 0 },
};

static json_t *view_sandbox(const struct sandbox *sandbox)
{
    const char *agent =
        pairs_get(&sandbox->metadata, AGENT_KEY) ?: sandbox->template_name ?: sandbox->template_id;
    return json_pack("{ss ss ss so so so}", "id", sandbox->id, "name", named_label(sandbox),
                     "status", named_status(sandbox), "agent", json_of_text(agent), "runtime",
                     json_of_text(sandbox->status->runtime), "created_at",
                     json_of_time(sandbox->created_us / 1000));
}

static json_t *view_started(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    json_t *ports = mappings_open(call, sandbox, err);
    if (!ports)
        return NULL;
    json_t *view = view_sandbox(sandbox);
    json_object_set_new(view, "ports", ports);
    return view;
}

struct named_list_args {
    struct maybe_int status;
    const char *next_token;
};

enum {
    ALL,
    RUNNING,
    STOPPED
};

static const struct field list_fields[] = {
    { "status", FIELD_CHOICE, offsetof(struct named_list_args, status), "all by default.",
      .choices =
          (const char *const[]){
              [ALL] = "all", [RUNNING] = "running", [STOPPED] = "stopped", NULL } },
    { "next_token", FIELD_TEXT, offsetof(struct named_list_args, next_token),
      "Where the last page said to go on." },
    { 0 },
};

static const struct shape list_shape[] = {
    { "sandboxes", SHAPE_OBJECT, REPEATED, sandbox_shape },
    { "next_token", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *run_list(struct call *call, void *untyped, struct error *err)
{
    const struct named_list_args *args = untyped;
    const char *state = args->status.value == RUNNING ? "running" : "paused";
    struct list_args query = {
        .filter.states = { &state, args->status.value != ALL },
        .page.next_token = args->next_token,
    };
    struct sandbox_list list;
    if (sandbox_list(call, &query, &list, err) < 0)
        return NULL;

    struct tool_list views = tool_list_begin();
    for (size_t i = 0; i < list.count; i++) {
        json_t *view = view_sandbox(&list.items[i]), *usage = named_usage(call, &list.items[i]);
        if (usage)
            json_object_set_new(view, "usage", usage);
        if (!tool_list_add(&views, view))
            sandbox_list_shorten(&list, i, call->arena);
    }
    return json_pack("{so ss*}", "sandboxes", views.items, "next_token", list.next_token);
}

const struct tool named_list_tool = {
    .name = "list_sandboxes",
    .title = "List sandboxes",
    .description =
        "List your sandboxes, newest first, with their status, agent and resource usage. If "
        "next_token is returned, there are more.",
    .hints = READ_ONLY,
    .action = &sandbox_list_action,
    .fields = list_fields,
    .args_size = sizeof(struct named_list_args),
    .result = list_shape,
    .run = run_list,
};

struct named_create_args {
    struct create_args create;
    const char *agent;
    struct texts ports;
    struct maybe_bool tunnel;
};

#define AT(member) offsetof(struct named_create_args, member)

static const struct field create_fields[] = {
    { "name", FIELD_TEXT, AT(create.name), "A unique name: lower-case letters, digits and hyphens.",
      .required = true },
    { "agent", FIELD_TEXT, AT(agent),
      "claude or codex for a sandbox with that CLI, none for a plain one, or a template's name.",
      .max = 256, .required = true },
    { "ports", FIELD_LIST, AT(ports), "Port mappings, each HOST:SANDBOX, such as 3000:3000.",
      .max = MAX_MAPPINGS },
    { "env", FIELD_MAP, AT(create.env), "Environment variables for every command.",
      .max = 256 * KIB },
    { "tunnel", FIELD_BOOL, AT(tunnel), "Also gives the first port a public URL." },
    { "metadata", FIELD_MAP, AT(create.metadata), "Labels to find it by, such as its owner.",
      .max = MAX_METADATA_BYTES - KIB },
    { 0 },
};

static const char *template_for(const char *agent)
{
    static const struct pair templates[] = {
        { "claude", "agent-full" },
        { "claude-code", "agent-full" },
        { "codex", "agent-full" },
        { "none", "base" },
    };
    for (size_t i = 0; i < ARRAY_LEN(templates); i++) {
        if (strcasecmp(agent, templates[i].key) == 0)
            return templates[i].value;
    }
    return agent;
}

static int create(struct call *call, struct named_create_args *args, struct sandbox *out,
                  struct error *err)
{
    struct pairs *metadata = &args->create.metadata;
    struct mappings mappings;
    if (pairs_get(metadata, AGENT_KEY) || pairs_get(metadata, PORTS_KEY))
        return error_set(err, ERR_INVALID, "metadata cannot hold " AGENT_KEY " or " PORTS_KEY);
    if (mappings_parse(args->ports, &mappings, err) < 0)
        return -1;

    pairs_add(call->arena, metadata, AGENT_KEY, args->agent);
    if (mappings.count)
        pairs_add(call->arena, metadata, PORTS_KEY, mappings_format(&mappings, call->arena));
    args->create.template_ref = template_for(args->agent);
    args->create.network.allow_public_traffic = (struct maybe_bool){ true, false };
    tool_prepare_create(call, &args->create);
    if (sandbox_create(call, &args->create, out, err) == 0)
        return 0;
    if (err->code == ERR_NOT_FOUND)
        tool_advise(call, "An agent of none gives a plain sandbox.");
    return -1;
}

static json_t *run_create(struct call *call, void *untyped, struct error *err)
{
    struct named_create_args *args = untyped;
    struct sandbox sandbox;
    if (create(call, args, &sandbox, err) < 0)
        return NULL;

    tool_advise(call, "The sandbox itself was created: go on with start_sandbox or enable_tunnel.");
    json_t *tunnel = NULL;
    json_auto_t *view = view_started(call, &sandbox, err);
    if (!view || (args->tunnel.value && CALL_PART(call, &tunnel_enable_action, err,
                                                  named_open_tunnel, &sandbox, 0, &tunnel) < 0))
        return NULL;
    if (tunnel)
        json_object_set_new(view, "tunnel", tunnel);
    return json_incref(view);
}

const struct tool named_create_tool = {
    .name = "create_sandbox",
    .title = "Create a sandbox",
    .description =
        "Start an isolated Linux sandbox under a name, and return once it is ready. Each of ports "
        "gets a URL. It is kept until delete_sandbox; when idle it stops, and its next use wakes "
        "it.",
    .hints = OPEN_WORLD,
    .action = &sandbox_create_action,
    .fields = create_fields,
    .args_size = sizeof(struct named_create_args),
    .result = sandbox_shape,
    .run = run_create,
};

/* One of ours that was told to stop must not be woken by a visitor to its URL. */
static int set_waking(struct call *call, struct sandbox *sandbox, bool wakes, struct error *err)
{
    const Control__Policy *policy = sandbox->status->policy;
    if (!sandbox->name || !pairs_get(&sandbox->metadata, AGENT_KEY) ||
        policy->auto_resume == wakes || policy_drops_memory(policy))
        return 0;
    struct retime_args args = { sandbox->id, .timers.auto_resume = { true, wakes } };
    return sandbox_retime(call, &args, sandbox, err);
}

static json_t *run_start(struct call *call, void *untyped, struct error *err)
{
    struct connect_args *args = untyped;
    struct sandbox sandbox;
    bool was_paused;
    args->timeout_s = tool_lasting_timeout(call, args->timeout_s);
    if (sandbox_connect(call, args, &sandbox, &was_paused, err) < 0 ||
        set_waking(call, &sandbox, true, err) < 0)
        return NULL;
    return view_started(call, &sandbox, err);
}

const struct tool named_start_tool = {
    .name = "start_sandbox",
    .title = "Start a sandbox",
    .description = "Start a stopped sandbox, and return once it is ready, with its ports' URLs.",
    .hints = IDEMPOTENT,
    .action = &sandbox_connect_action,
    .fields = (const struct field[]){ NAMED_FIELD(struct connect_args, true), { 0 } },
    .args_size = sizeof(struct connect_args),
    .result = sandbox_shape,
    .run = run_start,
};

struct stop_args {
    const char *sandbox_id;
    struct maybe_bool force;
};

static const struct field stop_fields[] = {
    NAMED_FIELD(struct stop_args, true),
    { "force", FIELD_BOOL, offsetof(struct stop_args, force),
      "Kills its processes, keeping only its files." },
    { 0 },
};

static json_t *run_stop(struct call *call, void *untyped, struct error *err)
{
    const struct stop_args *args = untyped;
    struct pause_args pause = { args->sandbox_id, { true, !args->force.value } };
    struct sandbox sandbox;
    if (sandbox_hold(call, &pause, &sandbox, err) < 0 || set_waking(call, &sandbox, false, err) < 0)
        return NULL;
    mappings_close(call, &sandbox);
    return view_sandbox(&sandbox);
}

const struct tool named_stop_tool = {
    .name = "stop_sandbox",
    .title = "Stop a sandbox",
    .description =
        "Stop a sandbox until start_sandbox. Its files are kept, and so are its processes unless "
        "force is set.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &sandbox_pause_action,
    .fields = stop_fields,
    .args_size = sizeof(struct stop_args),
    .result = sandbox_shape,
    .run = run_stop,
};

static json_t *run_delete(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        sandbox_kill(call, &(struct sandbox_args){ sandbox.id }, err) < 0)
        return NULL;
    mappings_close(call, &sandbox);
    return json_pack("{ss ss}", "name", named_label(&sandbox), "status", "deleted");
}

const struct tool named_delete_tool = {
    .name = "delete_sandbox",
    .title = "Delete a sandbox",
    .description = "Delete a sandbox and all its data for good.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &sandbox_kill_action,
    .fields = named_fields,
    .args_size = sizeof(struct sandbox_args),
    .result = (const struct shape[]){ { "name", SHAPE_TEXT }, { "status", SHAPE_TEXT }, { 0 } },
    .run = run_delete,
};
