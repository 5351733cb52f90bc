/* The token and revocation endpoints. */
#include "base/text.h"
#include "oauth/exchange.h"
#include "service/client.h"
#include "service/grant.h"

#define MAX_FORM (16 * KIB)

/* Returns the id of the client that sent the form, or NULL. */
static const char *read_form(struct request *req, struct pairs *form, struct error *err)
{
    if (form_parse(&req->arena, buffer_text(&req->body), form, err) < 0 ||
        oauth_check_parameters(req, form, err) < 0)
        return NULL;
    struct pair client = { pairs_get(form, "client_id"), pairs_get(form, "client_secret") };
    /* The ids and secrets that we give out need no unescaping. */
    if (basic_parse(&req->arena, request_header(req, "Authorization"), &client) < 0) {
        error_format(err, ERR_UNAUTHENTICATED, "Authorization must be Basic, of '<id>:<secret>'");
        return NULL;
    }
    return client_authenticate(&req->call, client.key, client.value, err) < 0 ? NULL : client.key;
}

static int read_redemption(struct request *req, const struct pairs *form, struct redemption *out,
                           struct error *err)
{
    const char *type = pairs_get(form, "grant_type");
    if (text_equal(type, "refresh_token")) {
        out->token = oauth_parameter(form, "refresh_token");
        return out->token ? 0 : error_set(err, ERR_INVALID, "refresh_token is required");
    }
    if (!text_equal(type, "authorization_code"))
        return oauth_fail(req, "unsupported_grant_type", err,
                          "grant_type must be authorization_code or refresh_token");

    out->token = oauth_parameter(form, "code");
    out->verifier = oauth_parameter(form, "code_verifier");
    out->redirect_uri = oauth_parameter(form, "redirect_uri");
    if (!out->token || !out->verifier)
        return error_set(err, ERR_INVALID, "code and code_verifier are required");
    return 0;
}

static int handle_token(struct request *req, UNUSED void *args, struct error *err)
{
    struct pairs form = { 0 };
    struct redemption redemption = { read_form(req, &form, err), exchange_of(req)->origin };
    if (!redemption.client_id || read_redemption(req, &form, &redemption, err) < 0)
        return -1;

    struct token_pair tokens;
    if (grant_redeem(&req->call, &redemption, &tokens, err) < 0)
        return err->code == ERR_FORBIDDEN
                   ? oauth_fail(req, "invalid_grant", err, "%s", err->message)
                   : -1;
    const struct member members[] = {
        { "access_token", json_string(tokens.access) },
        { "token_type", json_string("Bearer") },
        { "expires_in", json_integer(ACCESS_LIFE_S) },
        { "refresh_token", json_string(tokens.refresh) },
        { "scope", json_string(oauth_scope_text(&req->arena, tokens.scopes)) },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static int handle_revoke(struct request *req, UNUSED void *args, struct error *err)
{
    struct pairs form = { 0 };
    const char *client_id = read_form(req, &form, err), *token = oauth_parameter(&form, "token");
    if (!client_id)
        return -1;
    if (!token)
        return error_set(err, ERR_INVALID, "token is required");
    return grant_give_up(&req->call, client_id, token, err) < 0 ? -1 : reply_empty(req, 200);
}

static const struct action token_action = {
    "oauth.token",
    "Exchange a code or a refresh token for new tokens.",
    SCOPE_PUBLIC,
};
static const struct action revoke_action = {
    "oauth.revoke",
    "End the grant behind a token.",
    SCOPE_PUBLIC,
};

const struct route token_routes[] = {
    { "POST", "/token", &token_action, handle_token, 200, BODY_WHOLE, MAX_FORM },
    { "POST", "/revoke", &revoke_action, handle_revoke, 200, BODY_WHOLE, MAX_FORM },
    { 0 },
};
