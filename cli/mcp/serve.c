#include <unistd.h>

#include "base/text.h"
#include "mcp/transport.h"
#include "mcp/verbs.h"

#define DEFAULT_PORT 3100

struct options {
    const char *transport, *port, *toolset, *sandbox, *type;
    int64_t ttl_ms;
};

static const struct setting settings[] = {
    { "transport", SETTING_TEXT, offsetof(struct options, transport), "stdio", .flag_only = true,
      .value_name = "NAME", .help = "stdio, or http on loopback" },
    { "port", SETTING_TEXT, offsetof(struct options, port), .flag_only = true, .value_name = "N",
      .help = "For http; 0 picks a free one (default: 3100)" },
    TOOLSET_FLAG(struct options),
    SANDBOX_FLAG(struct options),
    { "type", SETTING_TEXT, offsetof(struct options, type), .value_name = "NAME",
      .help = "The size of new sandboxes, unless a call names one" },
    { "ttl", SETTING_DURATION, offsetof(struct options, ttl_ms), .value_name = "TIME",
      .help = "How long new sandboxes run, unless a call says" },
    { 0 },
};

static int choose_port(const struct options *options, int64_t *port, struct error *err)
{
    bool is_http = text_equal(options->transport, "http");
    if (!is_http && !text_equal(options->transport, "stdio"))
        return error_set(err, ERR_INVALID, "--transport '%s' is neither stdio nor http",
                         options->transport);
    if (!is_http && options->port)
        return error_set(err, ERR_INVALID, "--port needs --transport http");
    *port = is_http ? DEFAULT_PORT : -1;
    if (options->port && (!text_to_int(options->port, port) || *port < 0 || *port > UINT16_MAX))
        return error_set(err, ERR_INVALID, "--port '%s' is not a port", options->port);
    return 0;
}

static int run_serve(struct call *call, struct error *err)
{
    const struct options *options = call->options;
    struct bridge bridge = { call->client, call->program, .sandbox = options->sandbox,
                             .default_type = options->type, .default_ttl_ms = options->ttl_ms };
    int64_t port;
    if (choose_port(options, &port, err) < 0 ||
        toolset_choose(options->toolset, options->sandbox, &bridge.toolset, err) < 0)
        return -1;
    bridge_init(&bridge);
    if (port >= 0)
        return transport_serve_http(&bridge, (int)port, err);
    if (transport_serve_stdio(&bridge, err) < 0)
        return -1;
    /* Forwards' threads may still be using the client, which returning would free. */
    _exit(0);
}

const struct verb verb_mcp_serve = {
    .name = "mcp serve",
    .alias = "mcp",
    .summary =
        "Serve MCP to a client on this machine\n\n"
        "It passes calls on to the API, and adds hand-off and port forwards.\n"
        "'paddock mcp config CLIENT' prints a client's set-up.",
    .settings = settings,
    .options_size = sizeof(struct options),
    .run = run_serve,
};
