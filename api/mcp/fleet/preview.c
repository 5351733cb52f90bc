/* The tool that puts a port on a URL. */
#include "mcp/fleet/tools.h"
#include "service/port.h"

static const struct field fields[] = {
    SANDBOX_FIELD(struct port_args),
    PORT_FIELD(struct port_args),
    { "access", FIELD_CHOICE, offsetof(struct port_args, access),
      "token, the default: whoever has the URL with its token. public: anybody. slug: whoever has "
      "a URL under a random name. closed: nobody, which takes the URL down.",
      .choices = port_access_names },
    { 0 },
};

static const struct shape shape[] = {
    { "port", SHAPE_INT },
    { "access", SHAPE_TEXT },
    { "url", SHAPE_TEXT, OPTIONAL },
    { "local_url", SHAPE_TEXT, OPTIONAL },
    { "token", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *run(struct call *call, void *untyped, struct error *err)
{
    const struct port_args *args = untyped;
    struct exposure exposure = { args->port.value, PORT_CLOSED };
    if (args->access.value == PORT_CLOSED
            ? CALL_PART(call, &port_revoke_action, err, port_revoke, args) < 0
            : port_expose(call, args, &exposure, err) < 0)
        return NULL;
    return json_pack("{si ss ss* ss* ss*}", "port", exposure.port, "access",
                     port_access_names[exposure.access], "url", exposure.url, "local_url",
                     exposure.local_url, "token", exposure.token);
}

const struct tool preview_tool = {
    .name = "sandbox_preview_url",
    .title = "Put a port on a URL",
    .description =
        "Give a port of a sandbox an HTTPS URL, with WebSockets, or take it down again. Start the "
        "server with sandbox_exec and background; it may listen on localhost. Asking again with "
        "the same access returns the same URL.",
    .hints = IDEMPOTENT | OPEN_WORLD,
    .action = &port_expose_action,
    .fields = fields,
    .args_size = sizeof(struct port_args),
    .result = shape,
    .run = run,
};
