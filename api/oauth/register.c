/* Dynamic client registration (RFC 7591). */
#include "base/clock.h"
#include "base/text.h"
#include "oauth/exchange.h"
#include "oauth/uri.h"
#include "service/client.h"

#define MAX_REDIRECTS 16
#define MAX_NAME_LEN 100
#define MAX_REGISTRATION (16 * KIB)

int client_metadata_read(struct request *req, json_t *metadata, struct oauth_client *out,
                         struct error *err)
{
    json_t *uris = json_object_get(metadata, "redirect_uris");
    if (json_array_size(uris) == 0 || json_array_size(uris) > MAX_REDIRECTS)
        return error_set(err, ERR_INVALID, "redirect_uris must hold 1 to %d URIs", MAX_REDIRECTS);

    auto_buffer struct buffer joined = { 0 };
    for (size_t i = 0; i < json_array_size(uris); i++) {
        const char *uri = json_string_value(json_array_get(uris, i));
        if (redirect_check(uri ? uri : "", &req->call.app->settings.oauth_schemes, err) < 0)
            return -1;
        buffer_printf(&joined, "%s%s", i ? " " : "", uri);
    }
    const char *name = json_string_value(json_object_get(metadata, "client_name"));
    name = text_is_empty(name) ? "An unnamed app" : name;
    *out = (struct oauth_client){
        .name = arena_memdup(&req->arena, name, utf8_whole_len(name, strnlen(name, MAX_NAME_LEN))),
        .redirect_uris = arena_strdup(&req->arena, joined.data),
    };
    return 0;
}

static int handle_register(struct request *req, UNUSED void *args, struct error *err)
{
    json_t *metadata =
        json_parse(&req->arena, (struct bytes){ req->body.data, req->body.len }, err);
    if (!json_is_object(metadata))
        return oauth_fail(req, "invalid_client_metadata", err, "the body must be a JSON object");
    struct oauth_client client;
    if (client_metadata_read(req, metadata, &client, err) < 0)
        return oauth_fail(req, "invalid_redirect_uri", err, "%s", err->message);

    const char *method = json_string_value(json_object_get(metadata, "token_endpoint_auth_method"));
    method = method ? method : "client_secret_basic";
    bool has_secret =
        text_equal(method, "client_secret_basic") || text_equal(method, "client_secret_post");
    if (!has_secret && !text_equal(method, "none"))
        return oauth_fail(req, "invalid_client_metadata", err,
                          "token_endpoint_auth_method must be none or use a client secret");

    const char *secret = NULL;
    if (client_register(&req->call, &client, has_secret ? &secret : NULL, err) < 0)
        return -1;
    const struct member members[] = {
        { "client_id", json_string(client.id) },
        { "client_id_issued_at", json_integer(clock_unix_ms() / 1000) },
        { "client_secret", json_of_text(secret) },
        { "client_secret_expires_at", secret ? json_integer(0) : NULL },
        { "client_name", json_of_text(client.name) },
        { "redirect_uris", json_incref(json_object_get(metadata, "redirect_uris")) },
        { "token_endpoint_auth_method", json_string(method) },
        { "grant_types", json_pack("[ss]", "authorization_code", "refresh_token") },
        { "response_types", json_pack("[s]", "code") },
    };
    return reply_json(req, 201, json_of_members(members, ARRAY_LEN(members)));
}

static const struct action register_action = {
    "oauth.register",
    "Register an OAuth client.",
    SCOPE_PUBLIC,
};

const struct route register_routes[] = {
    { "POST", "/register", &register_action, handle_register, 201, BODY_WHOLE, MAX_REGISTRATION },
    { 0 },
};
