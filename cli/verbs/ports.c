#include "verbs/common.h"

struct expose_options {
    const char *access;
};

static const struct setting expose_settings[] = {
    { "access", SETTING_TEXT, offsetof(struct expose_options, access), .fallback = "token",
      .flag_only = true, .value_name = "KIND",
      .help = "token: the URL holds one; slug: its name is random; public: open to anybody" },
    { 0 },
};

/* Calls the route of the port that the second operand names. */
static int call_port(const struct call *call, const char *method, const json_t *body,
                     json_t **reply, struct error *err)
{
    int port;
    if (parse_port(call->operands[1], &port, err) < 0)
        return -1;
    auto_free char *suffix = xasprintf("/ports/%d", port);
    return call_sandbox(call, method, suffix, body, reply, err);
}

static int run_expose(struct call *call, struct error *err)
{
    const struct expose_options *options = call->options;
    auto_json json_t *body = json_object();
    auto_json json_t *port = NULL;
    if (json_put_text(body, "access", options->access, "--access", err) < 0 ||
        call_port(call, "PUT", body, &port, err) < 0)
        return -1;
    /* That one opens without a certificate to trust first. */
    print_made(call, port, json_object_get(port, "localUrl") ? "localUrl" : "url");
    return 0;
}

static int run_unexpose(struct call *call, struct error *err)
{
    if (call_port(call, "DELETE", NULL, NULL, err) < 0)
        return -1;
    if (call->json) {
        auto_json json_t *result = json_pack("{s:b}", "ok", true);
        json_print(result);
    }
    return 0;
}

static int run_ports(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "PORT", "port" },
        { "ACCESS", "access" },
        { "URL", "url" },
        { 0 },
    };
    const char *path = rest_sandbox_path(call->client, call->operands[0], "/ports");
    return print_list(call, path, columns, "no exposed ports", err);
}

const struct verb verb_expose = {
    .name = "expose",
    .operands = "SANDBOX PORT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Share a web server in a sandbox, and print its URL",
    .settings = expose_settings,
    .options_size = sizeof(struct expose_options),
    .run = run_expose,
};

const struct verb verb_unexpose = {
    .name = "unexpose",
    .operands = "SANDBOX PORT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Revoke a port's URL, and end its open connections",
    .run = run_unexpose,
};

const struct verb verb_ports = {
    .name = "ports",
    ONE_SANDBOX,
    .summary = "List a sandbox's exposed ports",
    .run = run_ports,
};
