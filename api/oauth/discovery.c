/* The well-known documents that lead a client from /mcp to the endpoints. */
#include "base/text.h"
#include "oauth/exchange.h"
#include "oauth/uri.h"
#include "service/grant.h"

#define RESOURCE_PATH "/.well-known/oauth-protected-resource"

static int handle_resource(struct request *req, UNUSED void *args, struct error *err)
{
    const char *origin = exchange_of(req)->origin, *path = text_after(req->path, RESOURCE_PATH);
    const char *resource = arena_printf(&req->arena, "%s%s", origin, path ? path : "");
    if (!resource_is_ours(resource, origin))
        return error_set(err, ERR_NOT_FOUND, "only /mcp takes OAuth tokens");

    const struct member members[] = {
        { "resource", json_of_text(resource) },
        { "resource_name", json_string("Paddock") },
        { "authorization_servers", json_pack("[o]", json_of_text(origin)) },
        { "scopes_supported", json_of_scopes(GRANTABLE_SCOPES) },
        { "bearer_methods_supported", json_pack("[s]", "header") },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static json_t *client_authentications(void)
{
    return json_pack("[sss]", "none", "client_secret_basic", "client_secret_post");
}

static int handle_server(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    const char *origin = exchange_of(req)->origin;
    const struct member members[] = {
        { "issuer", json_of_text(origin) },
        { "authorization_endpoint", json_sprintf("%s/authorize", origin) },
        { "token_endpoint", json_sprintf("%s/token", origin) },
        { "registration_endpoint", json_sprintf("%s/register", origin) },
        { "revocation_endpoint", json_sprintf("%s/revoke", origin) },
        { "scopes_supported", json_of_scopes(GRANTABLE_SCOPES) },
        { "response_types_supported", json_pack("[s]", "code") },
        { "grant_types_supported", json_pack("[ss]", "authorization_code", "refresh_token") },
        { "code_challenge_methods_supported", json_pack("[s]", "S256") },
        { "token_endpoint_auth_methods_supported", client_authentications() },
        { "revocation_endpoint_auth_methods_supported", client_authentications() },
        { "authorization_response_iss_parameter_supported", json_true() },
        { "client_id_metadata_document_supported",
          json_boolean(req->call.app->settings.fetches_client_documents) },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static const struct action resource_action = {
    "oauth.resource",
    "Say who issues tokens for the MCP server.",
    SCOPE_PUBLIC,
};
static const struct action server_action = {
    "oauth.server",
    "Describe the authorization server.",
    SCOPE_PUBLIC,
};

const struct route discovery_routes[] = {
    { "GET", RESOURCE_PATH, &resource_action, handle_resource, 200 },
    { "GET", RESOURCE_PATH "/*", &resource_action, handle_resource, 200 },
    { "GET", "/.well-known/oauth-authorization-server", &server_action, handle_server, 200 },
    { 0 },
};
