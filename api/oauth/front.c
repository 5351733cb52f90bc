#include "oauth/front.h"

#include "base/text.h"
#include "oauth/exchange.h"
#include "service/grant.h"

int oauth_authenticate(struct request *req, uint32_t *asked, struct error *err)
{
    const char *credential = request_key(req);
    *asked = ALL_SCOPES;
    if (!credential || !text_after(credential, ACCESS_TOKEN_PREFIX))
        return call_authenticate(&req->call, credential, err);
    const char *origin = oauth_origin(req, err);
    return origin ? grant_authenticate(&req->call, credential, origin, asked, err) : -1;
}

void oauth_challenge(struct request *req, const char *problem, uint32_t scopes)
{
    auto_buffer struct buffer challenge = { 0 };
    buffer_printf(&challenge, "Bearer scope=\"%s\"",
                  oauth_scope_text(&req->arena, scopes & GRANTABLE_SCOPES));
    const char *origin = oauth_origin(req, &(struct error){ 0 });
    if (origin)
        buffer_printf(&challenge,
                      ", resource_metadata=\"%s/.well-known/oauth-protected-resource%s\"", origin,
                      req->route->path);
    if (problem)
        buffer_printf(&challenge, ", error=\"%s\"", problem);
    reply_header(req, "WWW-Authenticate", arena_strdup(&req->arena, challenge.data));
}

/* Clients in browsers may call all but the consent page. No cookie counts here. */
static int prepare(struct request *req, struct error *err)
{
    struct exchange *exchange = req->front_state = ARENA_NEW(&req->arena, struct exchange, 1);
    reply_header(req, "Cache-Control", "no-store");
    if (!text_equal(req->route->path, "/authorize"))
        reply_header(req, "Access-Control-Allow-Origin", "*");
    exchange->origin = oauth_origin(req, err);
    return exchange->origin ? 0 : -1;
}

static void reply_failure(struct request *req, const struct error *err)
{
    if (err->code == ERR_UNAUTHENTICATED && request_header(req, "Authorization"))
        reply_header(req, "WWW-Authenticate", "Basic realm=\"paddock\"");
    reply_error_as(req, err,
                   json_pack("{ss so}", "error", oauth_error_name(req, err), "error_description",
                             json_of_text(err->message)));
}

static int handle_preflight(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    reply_header(req, "Access-Control-Allow-Headers", "Authorization, *");
    return reply_empty(req, 204);
}

static const struct action preflight = { "preflight", "What a browser may send.", SCOPE_PUBLIC };

static const struct route preflight_routes[] = {
    { "OPTIONS", "/.well-known/*", &preflight, handle_preflight, 204 },
    { "OPTIONS", "/register/*", &preflight, handle_preflight, 204 },
    { "OPTIONS", "/token/*", &preflight, handle_preflight, 204 },
    { "OPTIONS", "/revoke/*", &preflight, handle_preflight, 204 },
    { 0 },
};

const struct front oauth_front = {
    .tables = (const struct route *const[]){ discovery_routes, register_routes, authorize_routes,
                                             token_routes, preflight_routes, NULL },
    .authenticate = prepare,
    .reply_error = reply_failure,
};
