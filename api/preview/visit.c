#include "preview/visit.h"

#include "base/id.h"
#include "base/text.h"
#include "http/address.h"
#include "http/origin.h"
#include "http/peer.h"
#include "http/reply.h"
#include "preview/rewrite.h"
#include "service/port.h"

bool destination_of(struct request *req, struct destination *out)
{
    const char *host = request_header(req, "Host"), *domain = req->call.app->settings.domain;
    *out = (struct destination){ .slug = slug_of_host(&req->arena, host, domain) };
    if (out->slug)
        return true;

    struct port_address address = address_of_request(req);
    out->sandbox_id = address.sandbox_id;
    out->port = address.port;
    out->is_on_api_origin = !address_of_host(&req->arena, host, domain).sandbox_id;
    return address.sandbox_id;
}

static bool is_one_of(const char *const tokens[2], const char *given)
{
    for (size_t i = 0; given && i < 2 && tokens[i]; i++) {
        if (secret_equal(tokens[i], strlen(tokens[i]), given, strlen(given)))
            return true;
    }
    return false;
}

/* Previews are one site to a browser, which would send the cookie for another sandbox's page too.
 */
static bool is_from_own_page(struct request *req)
{
    const char *origin = request_header(req, "Origin");
    return !origin || origin_is_host(origin, request_header(req, "Host"));
}

static int check_token(struct request *req, const char *const tokens[2], struct error *err)
{
    const char *in_header = request_header(req, PREVIEW_TOKEN_HEADER);
    if (!tokens[0] || is_one_of(tokens, in_header))
        return 0;

    const char *in_query = pairs_get(&req->query, PORT_TOKEN_PARAMETER);
    if (is_one_of(tokens, in_query)) {
        reply_header(req, "Set-Cookie",
                     arena_printf(&req->arena,
                                  PREVIEW_COOKIE "=%s; Path=/; Secure; HttpOnly; SameSite=Lax",
                                  in_query));
        return 0;
    }
    struct pairs headers = request_headers(req);
    if (is_one_of(tokens, cookie_find_ours(&req->arena, &headers)) && is_from_own_page(req))
        return 0;
    return error_set(err, ERR_FORBIDDEN,
                     "This port needs a%s token: open its whole URL, or send the header "
                     "e2b-traffic-access-token",
                     in_header || in_query ? " valid" : "");
}

void visit_drop_upstream(struct visit *visit)
{
    upstream_free(TAKE(visit->upstream));
}

static void visit_free(void *context)
{
    struct visit *visit = context;
    visit_drop_upstream(visit);
    arena_release(&visit->arena);
    free(visit);
}

static const char *expand_mask(struct arena *arena, const char *mask, uint16_t port)
{
    for (const char *mark; (mark = strstr(mask, "${PORT}"));)
        mask = arena_printf(arena, "%.*s%u%s", (int)(mark - mask), mask, port,
                            mark + strlen("${PORT}"));
    return *mask ? arena_strdup(arena, mask) : NULL;
}

static bool speaks_tls(const struct port_route *route)
{
    for (size_t i = 0; i < route->config->n_https_ports; i++) {
        if (route->config->https_ports[i] == route->port)
            return true;
    }
    return false;
}

static int connect_afresh(struct request *req, const struct destination *destination,
                          struct visit *visit, struct error *err)
{
    struct call *call = &req->call;
    struct port_route route;
    int found = destination->slug ? port_route_by_slug(call, destination->slug, &route, err)
                                  : port_route_by_id(call, destination->sandbox_id,
                                                     destination->port, &route, err);
    struct link link;
    if (found < 0 || check_token(req, route.tokens, err) < 0 ||
        link_open(call, &route.sandbox, (struct link_request){ STREAM__PURPOSE__PORT, route.port },
                  &link, err) < 0)
        return -1;

    visit->upstream = upstream_new(call->app, &link, route.subject);
    for (size_t i = 0; i < ARRAY_LEN(visit->tokens); i++)
        visit->tokens[i] = arena_strdup(&visit->arena, route.tokens[i]);
    visit->masked_host = expand_mask(&visit->arena, route.config->mask_request_host, route.port);
    return speaks_tls(&route) ? upstream_start_tls(visit->upstream, call, err) : 0;
}

/* Between requests a server has nothing to say, unless it has hung up. */
static bool is_waiting(struct upstream *upstream)
{
    return upstream && upstream->channel.early.len == 0 &&
           channel_read_ahead(&upstream->channel) == CHANNEL_WOULD_BLOCK;
}

struct visit *visit_begin(struct request *req, const struct destination *destination,
                          struct error *err)
{
    const char *key = destination->slug ? destination->slug
                                        : arena_printf(&req->arena, "%u-%s", destination->port,
                                                       destination->sandbox_id);
    struct visit *visit = peer_kept(req, visit_free);
    if (visit && text_equal(visit->key, key) && is_waiting(visit->upstream)) {
        visit->is_reused = true;
        return check_token(req, visit->tokens, err) < 0 ? NULL : visit;
    }

    visit = xcalloc(1, sizeof *visit);
    visit->key = arena_strdup(&visit->arena, key);
    peer_keep(req, visit, visit_free);
    if (connect_afresh(req, destination, visit, err) == 0)
        return visit;
    visit_drop_upstream(visit);
    return NULL;
}
