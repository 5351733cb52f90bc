/* The authorization endpoint. The consent form posts back to the same URL, so it needs no state. */
#include "base/encoding.h"
#include "base/text.h"
#include "oauth/consent.h"
#include "oauth/exchange.h"
#include "oauth/uri.h"
#include "service/grant.h"

#define CHALLENGE_LEN 43
#define MAX_FORM (4 * KIB)

/* Until this has passed, nobody may be redirected anywhere. */
static int read_client(struct request *req, struct grant *asked, struct error *err)
{
    const char *id = oauth_parameter(&req->query, "client_id");
    if (!id)
        return error_set(err, ERR_INVALID, "client_id is missing");
    struct oauth_client client;
    if (client_resolve(req, id, &client, err) < 0)
        return -1;

    const char *uri = oauth_parameter(&req->query, "redirect_uri");
    uri = uri ? uri : client.redirect_uris; /* which matches only if it is one */
    if (!redirect_is_registered(client.redirect_uris, uri))
        return error_set(err, ERR_INVALID, "redirect_uri is not one that the app registered");
    *asked = (struct grant){ .client_id = client.id,
                             .client_name = client.name,
                             .redirect_uri = uri,
                             .audience = exchange_of(req)->origin };
    return 0;
}

/* Unknown names, such as offline_access, are passed over. With no known one, it asks for all. */
static const char *read_scopes(struct request *req)
{
    const char *given = oauth_parameter(&req->query, "scope");
    char *names = arena_strdup(&req->arena, given ? given : "");
    for (char *space = names; (space = strchr(space, ' '));)
        *space = ',';
    uint32_t scopes = scopes_parse(names) & GRANTABLE_SCOPES;
    return scopes_format(&req->arena, scopes ? scopes : GRANTABLE_SCOPES);
}

static int read_wishes(struct request *req, struct grant *asked, struct error *err)
{
    const struct pairs *query = &req->query;
    if (oauth_check_parameters(req, query, err) < 0)
        return -1;
    if (!text_equal(pairs_get(query, "response_type"), "code"))
        return oauth_fail(req, "unsupported_response_type", err, "response_type must be code");
    asked->challenge = pairs_get(query, "code_challenge");
    if (!text_equal(pairs_get(query, "code_challenge_method"), "S256") || !asked->challenge ||
        strlen(asked->challenge) != CHALLENGE_LEN)
        return error_set(err, ERR_INVALID, "PKCE is required, with code_challenge_method S256");
    asked->scopes = read_scopes(req);
    return 0;
}

static int send_back(struct request *req, const struct grant *asked, struct pair first,
                     const char *description)
{
    const struct pair parameters[] = {
        first,
        { "error_description", description },
        { "state", pairs_get(&req->query, "state") },
        { "iss", asked->audience },
    };
    auto_buffer struct buffer location = { 0 };
    buffer_puts(&location, asked->redirect_uri);
    for (size_t i = 0; i < ARRAY_LEN(parameters); i++) {
        if (!parameters[i].value)
            continue;
        buffer_printf(&location, "%c%s=", strchr(location.data, '?') ? '&' : '?',
                      parameters[i].key);
        percent_encode(&location, parameters[i].value);
    }
    reply_header(req, "Location", arena_strdup(&req->arena, location.data));
    return reply_empty(req, 303);
}

/* No cookie counts here, so a forged post could only bring its own key; refuse that too. */
static int read_form(struct request *req, struct pairs *form, struct error *err)
{
    const char *origin = request_header(req, "Origin");
    if (origin && !text_equal(origin, exchange_of(req)->origin))
        return error_set(err, ERR_FORBIDDEN, "the form was sent from another site");
    return form_parse(&req->arena, buffer_text(&req->body), form, err);
}

static int decide(struct request *req, const struct grant *asked, struct error *err)
{
    struct pairs form = { 0 };
    if (read_form(req, &form, err) < 0)
        return consent_reply_failure(req, err);
    if (text_equal(pairs_get(&form, "decision"), "deny"))
        return send_back(req, asked, (struct pair){ "error", "access_denied" }, NULL);

    const char *given = pairs_get(&form, "key"), *code;
    const char *key = text_trim(arena_strdup(&req->arena, given ? given : ""));
    if (call_authenticate(&req->call, key, err) < 0 || call_spend(&req->call, 1, err) < 0 ||
        grant_give(&req->call, *asked, &code, err) < 0) {
        req->failure = *err;
        return consent_reply(req, error_form(err->code)->http_status, asked, err->message);
    }
    return send_back(req, asked, (struct pair){ "code", code }, NULL);
}

static int handle_authorize(struct request *req, UNUSED void *args, struct error *err)
{
    struct grant asked;
    if (read_client(req, &asked, err) < 0)
        return consent_reply_failure(req, err);
    if (read_wishes(req, &asked, err) < 0)
        return send_back(req, &asked, (struct pair){ "error", oauth_error_name(req, err) },
                         err->message);
    return text_equal(req->method, "POST") ? decide(req, &asked, err)
                                           : consent_reply(req, 200, &asked, NULL);
}

static const struct action ask_action = {
    "oauth.ask",
    "Show the page on which a person lets an app in.",
    SCOPE_PUBLIC,
};
static const struct action connect_action = {
    "app.connect",
    "Take that page's answer.",
    SCOPE_PUBLIC,
};

const struct route authorize_routes[] = {
    { "GET", "/authorize", &ask_action, handle_authorize, 200 },
    { "POST", "/authorize", &connect_action, handle_authorize, 303, BODY_WHOLE, MAX_FORM },
    { 0 },
};
