/* The routes under /apps. */
#include "oauth/exchange.h"
#include "oauth/front.h"
#include "oauth/uri.h"
#include "service/grant.h"

static json_t *view_app(struct arena *arena, const struct grant *grant)
{
    const struct member members[] = {
        { "appID", json_string(grant->id) },
        { "name", json_of_text(grant->client_name) },
        { "clientID", json_of_text(grant->client_id) },
        { "redirectsTo", json_of_text(redirect_place(arena, grant->redirect_uri)) },
        { "keyID", json_string(grant->key_id) },
        { "scope", json_string(oauth_scope_text(arena, scopes_parse(grant->scopes))) },
        { "connectedAt", json_of_time(grant->created_ms) },
        { "refreshedAt", json_of_time(grant->renewed_ms) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_list(struct request *req, UNUSED void *args, struct error *err)
{
    struct grant *grants;
    size_t count;
    if (grant_list(&req->call, &grants, &count, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, view_app(&req->arena, &grants[i]));
    return reply_json(req, 200, items);
}

static int handle_disconnect(struct request *req, void *args, struct error *err)
{
    return grant_disconnect(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

const struct route app_routes[] = {
    { "GET", "/apps", &app_list_action, handle_list, 200 },
    { "DELETE", "/apps/{appID}", &app_disconnect_action, handle_disconnect, 204 },
    { 0 },
};
