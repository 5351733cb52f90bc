#include "mcp/front.h"

#include "base/text.h"
#include "http/origin.h"
#include "mcp/protocol.h"
#include "oauth/front.h"

#define MAX_MESSAGE (16 * MIB)

/* Each tool is admitted on its own. */
static const struct action mcp_action = { "mcp", "Speak the Model Context Protocol.",
                                          SCOPE_PUBLIC };

static const char *trimmed_header(struct request *req, const char *name)
{
    char *value = arena_strdup(&req->arena, request_header(req, name));
    return value ? text_trim(value) : NULL;
}

static int handle_post(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    const uint32_t *token_scopes = req->front_state;
    struct mcp_headers headers = {
        .protocol_version = trimmed_header(req, "MCP-Protocol-Version"),
        .method = trimmed_header(req, "Mcp-Method"),
        .name = trimmed_header(req, "Mcp-Name"),
        .token_scopes = *token_scopes,
    };
    struct mcp_answer answer = mcp_answer(&req->call, &fleet_toolset, headers,
                                          (struct bytes){ req->body.data, req->body.len });
    if (answer.missing_scope)
        oauth_challenge(req, "insufficient_scope", *token_scopes | SCOPE_BIT(answer.missing_scope));
    return answer.body ? reply_json(req, answer.http_status, answer.body)
                       : reply_empty(req, answer.http_status);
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
        "Mcp-Name, Mcp-Session-Id, Last-Event-ID, X-Sandbox-Name");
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

static const struct route routes[] = {
    { "POST", "/mcp", &mcp_action, handle_post, 200, BODY_WHOLE, MAX_MESSAGE },
    { "POST", "/mcp/v1", &mcp_action, handle_post, 200, BODY_WHOLE, MAX_MESSAGE },
    { "*", "/mcp", &mcp_action, handle_other, 405, BODY_STREAMED },
    { "*", "/mcp/v1", &mcp_action, handle_other, 405, BODY_STREAMED },
    { 0 },
};

const struct front mcp_front = {
    .tables = (const struct route *const[]){ routes, NULL },
    .authenticate = authenticate,
    .reply_error = reply_refusal,
};
