/* The routes under /sandboxes/{id}/ports. */
#include <strings.h>

#include "preview/front.h"
#include "preview/tunnel.h"
#include "service/port.h"

static json_t *view_exposure(const struct exposure *exposure)
{
    return json_pack("{si ss ss* ss* ss*}", "port", exposure->port, "access",
                     port_access_names[exposure->access], "url", exposure->url, "localUrl",
                     exposure->local_url, "token", exposure->token);
}

static int handle_expose(struct request *req, void *args, struct error *err)
{
    struct exposure exposure;
    if (port_expose(&req->call, args, &exposure, err) < 0)
        return -1;
    return reply_json(req, 200, view_exposure(&exposure));
}

static int handle_revoke(struct request *req, void *args, struct error *err)
{
    return port_revoke(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct exposure *exposures;
    size_t count;
    if (port_list(&req->call, args, &exposures, &count, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, view_exposure(&exposures[i]));
    return reply_json(req, 200, items);
}

static int handle_tunnel(struct request *req, void *args, struct error *err)
{
    const char *protocol = request_header(req, "Upgrade");
    if (!protocol || strcasecmp(protocol, "tcp") != 0)
        return error_set(err, ERR_INVALID, "send the headers Connection: Upgrade and Upgrade: tcp");
    struct link link;
    if (port_tunnel(&req->call, args, &link, err) < 0)
        return -1;

    const char *subject = caller_subject(&req->call.caller, &req->arena);
    reply_header(req, "Upgrade", "tcp");
    return tunnel_reply(req, upstream_new(req->call.app, &link, subject));
}

#define PORTS "/sandboxes/{sandboxID}/ports"

const struct route port_routes[] = {
    { "GET", PORTS, &port_list_action, handle_list, 200 },
    { "PUT", PORTS "/{port}", &port_expose_action, handle_expose, 200, .is_strict = true },
    { "DELETE", PORTS "/{port}", &port_revoke_action, handle_revoke, 204 },
    { "GET", PORTS "/{port}/tunnel", &port_tunnel_action, handle_tunnel, 101 },
    { 0 },
};
