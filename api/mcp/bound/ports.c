/* Tools that share the bound sandbox's ports, only ever under names that we draw at random. */
#include "mcp/bound/tools.h"
#include "service/port.h"

static const struct field port_fields[] = { PORT_FIELD(struct port_args), { 0 } };

static const struct shape port_shape[] = {
    { "port", SHAPE_INT },
    { "preview_url", SHAPE_TEXT },
    { "local_url", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *view_port(const struct exposure *exposure)
{
    return json_pack("{si ss ss*}", "port", exposure->port, "preview_url", exposure->url,
                     "local_url", exposure->local_url);
}

static int enter(struct call *call, const char **sandbox_id, struct error *err)
{
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0)
        return -1;
    *sandbox_id = sandbox.id;
    return 0;
}

static json_t *run_expose(struct call *call, void *untyped, struct error *err)
{
    struct port_args *args = untyped;
    struct exposure exposure;
    args->access = (struct maybe_int){ true, PORT_SLUG };
    args->slugs_only = true;
    if (enter(call, &args->sandbox_id, err) < 0 || port_expose(call, args, &exposure, err) < 0)
        return NULL;
    return view_port(&exposure);
}

const struct tool expose_port_tool = {
    .name = "expose_port",
    .title = "Put a port on a URL",
    .description =
        "Share a server that runs in the sandbox on a preview URL under a random name. Whoever "
        "has the URL gets in. No other port can be reached.",
    .hints = IDEMPOTENT | OPEN_WORLD,
    .action = &port_expose_action,
    .fields = port_fields,
    .args_size = sizeof(struct port_args),
    .result = port_shape,
    .run = run_expose,
};

static json_t *run_list(struct call *call, UNUSED void *untyped, struct error *err)
{
    struct sandbox_args args;
    struct exposure *all;
    size_t count;
    if (enter(call, &args.sandbox_id, err) < 0 || port_list(call, &args, &all, &count, err) < 0)
        return NULL;
    /* The others are the operator's, and may hold a token. */
    json_t *ports = json_array();
    for (size_t i = 0; i < count; i++) {
        if (all[i].access == PORT_SLUG)
            json_array_append_new(ports, view_port(&all[i]));
    }
    return json_pack("{so}", "ports", ports);
}

const struct tool list_ports_tool = {
    .name = "list_ports",
    .title = "List exposed ports",
    .description = "List the ports that expose_port has shared, with their URLs.",
    .hints = READ_ONLY,
    .action = &port_list_action,
    .fields = no_fields,
    .result = (const struct shape[]){ { "ports", SHAPE_OBJECT, REPEATED, port_shape }, { 0 } },
    .run = run_list,
};

static json_t *run_revoke(struct call *call, void *untyped, struct error *err)
{
    struct port_args *args = untyped;
    args->slugs_only = true;
    if (enter(call, &args->sandbox_id, err) < 0 || port_revoke(call, args, err) < 0)
        return NULL;
    return json_pack("{sI sb}", "port", (json_int_t)args->port.value, "revoked", true);
}

const struct tool revoke_port_tool = {
    .name = "revoke_port",
    .title = "Take a port's URL down",
    .description =
        "End a port's preview URL and its connections. Exposing it again gives a new URL.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &port_revoke_action,
    .fields = port_fields,
    .args_size = sizeof(struct port_args),
    .result = (const struct shape[]){ { "port", SHAPE_INT }, { "revoked", SHAPE_BOOL }, { 0 } },
    .run = run_revoke,
};
