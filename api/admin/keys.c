/* The routes under /keys, and /whoami. */
#include "admin/routes.h"
#include "e2b/routes.h"
#include "service/key.h"

static json_t *time_or_null(int64_t unix_ms)
{
    return unix_ms ? json_of_time(unix_ms) : json_null();
}

static json_t *view_key(const struct api_key *key, const char *secret)
{
    const struct key_limits *limits = &key->limits;
    const struct member members[] = {
        { "keyID", json_string(key->id) },
        { "name", json_of_text(key->name) },
        { "key", json_of_text(secret) },
        { "hint", json_of_text(key->hint) },
        { "state", json_string(key_state(key)) },
        { "preset", json_of_text(key->preset) },
        { "scopes", json_of_scopes(scopes_parse(key->scopes)) },
        { "ownOnly", json_boolean(limits->own_only) },
        { "sandboxName", json_of_text(limits->sandbox_name) },
        { "rateLimit", limits->rate_limit ? json_integer(limits->rate_limit) : json_null() },
        { "createdBy", json_of_text(key->created_by) },
        { "createdAt", json_of_time(key->created_us / 1000) },
        { "expiresAt", time_or_null(limits->expires_ms) },
        { "revokedAt", time_or_null(key->revoked_ms) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int reply_issued(struct request *req, const struct issued_key *issued)
{
    reply_header(req, "Cache-Control", "no-store");
    return reply_json(req, req->route->status, view_key(&issued->key, issued->secret));
}

static int handle_create(struct request *req, void *args, struct error *err)
{
    struct issued_key issued;
    return key_create(&req->call, args, &issued, err) < 0 ? -1 : reply_issued(req, &issued);
}

static int handle_rotate(struct request *req, void *args, struct error *err)
{
    struct issued_key issued;
    return key_rotate(&req->call, args, &issued, err) < 0 ? -1 : reply_issued(req, &issued);
}

static int handle_update(struct request *req, void *args, struct error *err)
{
    struct api_key key;
    if (key_update(&req->call, args, &key, err) < 0)
        return -1;
    return reply_json(req, 200, view_key(&key, NULL));
}

static int handle_revoke(struct request *req, void *args, struct error *err)
{
    return key_revoke(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct key_list list;
    if (key_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_key(&list.items[i], NULL));
    return reply_page(req, items, list.next_token);
}

static int handle_whoami(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    const struct caller *caller = &req->call.caller;
    const struct member members[] = {
        { "keyID", json_string(caller->key_id) },
        { "name", json_of_text(caller->key_name) },
        { "tenant", json_of_text(caller->tenant_name) },
        { "scopes", json_of_scopes(caller->scopes) },
        { "ownOnly", json_boolean(caller->limits.own_only) },
        { "sandboxName", json_of_text(caller->limits.sandbox_name) },
        { "expiresAt", time_or_null(caller->limits.expires_ms) },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static const struct action whoami_action = { "key.whoami", "Describe the key that you call with.",
                                             SCOPE_SANDBOX_READ };

const struct route key_routes[] = {
    { "GET", "/whoami", &whoami_action, handle_whoami, 200 },
    { "POST", "/keys", &key_create_action, handle_create, 201, .is_strict = true },
    { "GET", "/keys", &key_list_action, handle_list, 200 },
    { "PATCH", "/keys/{keyID}", &key_update_action, handle_update, 200, .is_strict = true },
    { "DELETE", "/keys/{keyID}", &key_revoke_action, handle_revoke, 204 },
    { "POST", "/keys/{keyID}/rotate", &key_rotate_action, handle_rotate, 200, .is_strict = true },
    { 0 },
};
