/* Tools that give a sandbox one public URL. */
#include "mcp/named/mappings.h"
#include "mcp/named/tools.h"
#include "service/processes.h"
#include "service/tunnel.h"

/* Where development servers most often listen. */
#define USUAL_PORT 3000

const struct shape tunnel_shape[] = {
    { "status", SHAPE_TEXT },
    { "tunnel_url", SHAPE_TEXT, NULLABLE },
    { "local_url", SHAPE_TEXT, OPTIONAL },
    { "port", SHAPE_INT, OPTIONAL },
    { "error", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *view_tunnel(const struct tunnel_report *tunnel)
{
    static const char *const states[] = {
        [TUNNEL_INACTIVE] = "inactive",
        [TUNNEL_STARTING] = "starting",
        [TUNNEL_ACTIVE] = "active",
        [TUNNEL_FAILED] = "failed",
    };
    const struct member members[] = {
        { "status", json_string(states[tunnel->state]) },
        { "tunnel_url", tunnel->url ? json_of_text(tunnel->url) : json_null() },
        { "local_url", json_of_text(tunnel->local_url) },
        { "port", tunnel->port ? json_integer(tunnel->port) : NULL },
        { "error", json_of_text(tunnel->fault) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static uint16_t likely_port(struct call *call, const struct sandbox *sandbox)
{
    struct mappings mappings = mappings_of(sandbox, call->arena);
    if (mappings.count)
        return mappings.items[0].sandbox_port;
    const Guest__ProcessList *survey =
        sandbox_processes(call, &(struct sandbox_args){ sandbox->id }, &(struct error){ 0 });
    return survey && survey->n_ports ? survey->ports[0] : USUAL_PORT;
}

int named_open_tunnel(struct call *call, const struct sandbox *sandbox, uint16_t port, json_t **out,
                      struct error *err)
{
    struct tunnel_report tunnel;
    if (tunnel_get(call, sandbox, &tunnel, err) < 0 ||
        tunnel_enable(call, sandbox, port ?: tunnel.port ?: likely_port(call, sandbox), &tunnel, err) < 0)
        return -1;
    *out = view_tunnel(&tunnel);
    return 0;
}

static const struct field enable_fields[] = {
    NAMED_FIELD(struct port_args, true),
    { "port", FIELD_INT, offsetof(struct port_args, port),
      "By default the first of its ports, else the lowest that is listened on, else 3000.",
      .min = 1, .max = UINT16_MAX },
    { 0 },
};

static json_t *run_enable(struct call *call, void *untyped, struct error *err)
{
    const struct port_args *args = untyped;
    struct sandbox sandbox;
    json_t *view;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        named_open_tunnel(call, &sandbox, args->port.value, &view, err) < 0)
        return NULL;
    return view;
}

const struct tool enable_tunnel_tool = {
    .name = "enable_tunnel",
    .title = "Give a sandbox a public URL",
    .description =
        "Create a tunnel to one port of a sandbox and return its tunnel_url. Whoever has the URL "
        "gets in. A sandbox has one tunnel: another port replaces it.",
    .hints = IDEMPOTENT | OPEN_WORLD,
    .action = &tunnel_enable_action,
    .fields = enable_fields,
    .args_size = sizeof(struct port_args),
    .result = tunnel_shape,
    .run = run_enable,
};

static json_t *run_disable(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        tunnel_close(call, sandbox.id, 0, err) < 0)
        return NULL;
    return view_tunnel(&(struct tunnel_report){ TUNNEL_INACTIVE });
}

const struct tool disable_tunnel_tool = {
    .name = "disable_tunnel",
    .title = "End a sandbox's public URL",
    .description = "End a sandbox's tunnel and its connections. A later tunnel has another URL.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &tunnel_disable_action,
    .fields = named_fields,
    .args_size = sizeof(struct sandbox_args),
    .result = tunnel_shape,
    .run = run_disable,
};

static json_t *run_get(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    struct sandbox sandbox;
    struct tunnel_report tunnel;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        tunnel_get(call, &sandbox, &tunnel, err) < 0)
        return NULL;
    return view_tunnel(&tunnel);
}

const struct tool get_tunnel_tool = {
    .name = "get_tunnel_url",
    .title = "Show a sandbox's public URL",
    .description =
        "Return a sandbox's tunnel_url and its status: inactive, starting, active or failed.",
    .hints = READ_ONLY,
    .action = &tunnel_get_action,
    .fields = named_fields,
    .args_size = sizeof(struct sandbox_args),
    .result = tunnel_shape,
    .run = run_get,
};
