#include "mcp/front.h"

#include "base/text.h"
#include "http/origin.h"
#include "mcp/respond.h"
#include "oauth/front.h"
#include "service/lifecycle.h"
#include "service/name.h"

#define MAX_MESSAGE (16 * MIB)

static const struct toolset *const toolsets[] = { &bound_toolset, &code_toolset, &named_toolset,
                                                  NULL };

/* Each tool is admitted on its own. */
static const struct action mcp_action = { "mcp", "Speak the Model Context Protocol.",
                                          SCOPE_PUBLIC };

static const char *trimmed_header(struct request *req, const char *name)
{
    char *value = arena_strdup(&req->arena, request_header(req, name));
    return value ? text_trim(value) : NULL;
}

static const struct field default_ttl_field = { "X-Paddock-Default-Ttl", FIELD_SECONDS, .min = 1,
                                                .max = MAX_TIMER_S };

static int read_client(struct request *req, struct tool_client *client, struct error *err)
{
    const char *name = trimmed_header(req, "X-Sandbox-Name");
    const char *type = trimmed_header(req, "X-Paddock-Default-Type");
    const char *ttl = trimmed_header(req, default_ttl_field.name);
    const char *local = trimmed_header(req, "X-Paddock-Local");
    if ((name && name_check_label("X-Sandbox-Name", name, err) < 0) ||
        (type && name_check_word("X-Paddock-Default-Type", type, err) < 0))
        return -1;
    if (ttl && field_assign_text(&default_ttl_field, ttl, NULL, &client->default_ttl_s, err) < 0)
        return error_set(err, ERR_INVALID, "%s %s", default_ttl_field.name, err->message);
    if (local && !text_to_bool(local, &client->is_local))
        return error_set(err, ERR_INVALID, "X-Paddock-Local must be 1 or 0");
    client->sandbox_name = name;
    client->default_type = type;
    return 0;
}

static const char *sender_of(struct request *req)
{
    static const char *const marks[] = { "X-Sandbox-Name", "User-Agent", "X-Paddock-Client" };
    const char *sender = req->route->path;
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const char *mark = request_header(req, marks[i]);
        sender = arena_printf(&req->arena, "%s\n%s", sender, mark ? mark : "");
    }
    return sender;
}

static const struct toolset *toolset_at(const char *path)
{
    for (const struct toolset *const *toolset = toolsets; *toolset; toolset++) {
        if (text_equal((*toolset)->path, path))
            return *toolset;
    }
    return &fleet_toolset;
}

static void bind_client(struct caller *caller, struct tool_client *client)
{
    client->sandbox_name = client->sandbox_name ?: caller->limits.sandbox_name ?: DEFAULT_SANDBOX_NAME;
    client->may_choose_type = caller_has(caller, SCOPE_SANDBOX_CREATE);
    if (caller_has(caller, SCOPE_BOUND))
        caller->scopes |= WORK_SCOPES;
}

static int handle_post(struct request *req, UNUSED void *args, struct error *err)
{
    const uint32_t *token_scopes = req->front_state;
    struct mcp_request *request = ARENA_NEW(&req->arena, struct mcp_request, 1);
    request->headers = (struct mcp_headers){
        .protocol_version = trimmed_header(req, "MCP-Protocol-Version"),
        .method = trimmed_header(req, "Mcp-Method"),
        .name = trimmed_header(req, "Mcp-Name"),
        .token_scopes = *token_scopes,
        .sender = sender_of(req),
    };
    if (read_client(req, &request->headers.client, err) < 0)
        return -1;
    request->toolset =
        request->headers.client.sandbox_name ? &bound_toolset : toolset_at(req->route->path);
    if (request->toolset == &bound_toolset)
        bind_client(&req->call.caller, &request->headers.client);
    return mcp_respond(req, request, err);
}

static int handle_other(struct request *req, UNUSED void *args, struct error *err)
{
    reply_header(req, "Allow", "POST");
    if (!text_equal(req->method, "OPTIONS"))
        return error_set(err, ERR_METHOD, "this MCP server keeps no sessions or streams: use POST");

    reply_header(req, "Access-Control-Allow-Methods", "POST, GET, DELETE");
    reply_header(
        req, "Access-Control-Allow-Headers",
        "Authorization, X-API-Key, Content-Type, Accept, MCP-Protocol-Version, Mcp-Method, "
        "Mcp-Name, Mcp-Session-Id, Last-Event-ID, X-Sandbox-Name, "
        "X-Paddock-Default-Type, X-Paddock-Default-Ttl, X-Paddock-Client");
    return reply_empty(req, 204);
}

static int authenticate(struct request *req, struct error *err)
{
    const char *origin = request_header(req, "Origin");
    if (origin_check(&req->call.app->settings, request_header(req, "Host"), origin, err) < 0)
        return -1;
    if (origin) {
        reply_header(req, "Access-Control-Allow-Origin", origin);
        reply_header(req, "Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After");
        reply_header(req, "Vary", "Origin");
    }
    if (text_equal(req->method, "OPTIONS"))
        return 0;
    req->front_state = ARENA_NEW(&req->arena, uint32_t, 1);
    return oauth_authenticate(req, req->front_state, err);
}

static void reply_refusal(struct request *req, const struct error *err)
{
    if (err->code == ERR_UNAUTHENTICATED)
        oauth_challenge(req, request_key(req) ? "invalid_token" : NULL, ALL_SCOPES);
    reply_error_as(req, err, mcp_refusal(err));
}

/* clang-format off */
#define ENDPOINT(path)                                                                             \
    { "POST", path, &mcp_action, handle_post, 200, BODY_WHOLE, MAX_MESSAGE },                      \
    { "*", path, &mcp_action, handle_other, 405, BODY_STREAMED }
/* clang-format on */

static const struct route routes[] = {
    ENDPOINT("/mcp"),         ENDPOINT("/mcp/v1"),    ENDPOINT("/mcp/code"),
    ENDPOINT("/mcp/sandbox"), ENDPOINT("/mcp/named"), { 0 },
};

const struct front mcp_front = {
    .tables = (const struct route *const[]){ routes, NULL },
    .authenticate = authenticate,
    .reply_error = reply_refusal,
};
