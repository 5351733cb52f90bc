#include "envd/front.h"

#include "base/text.h"
#include "envd/access.h"
#include "envd/connect.h"
#include "envd/routes.h"
#include "http/address.h"
#include "http/path.h"
#include "service/command.h"
#include "service/link.h"
#include "wire/guest.h"

#define HEALTH_PATIENCE_MS 3000 /* the SDKs wait for 5 s */

struct sandbox *envd_sandbox(const struct request *req)
{
    return &((struct access *)req->front_state)->sandbox;
}

const char *envd_user(const struct request *req)
{
    return ((struct access *)req->front_state)->user;
}

int envd_reply(struct request *req, struct buffer *json)
{
    return reply_buffer(req, 200, "application/json", json);
}

/* Asks the node, which knows of an end or a pause before the database does. */
static int handle_health(struct request *req, UNUSED void *args, struct error *err)
{
    struct link link;
    struct link_request request = { STREAM__PURPOSE__GUEST, .leave_paused = true,
                                    .patience_ms = HEALTH_PATIENCE_MS };
    if (link_open(&req->call, envd_sandbox(req), request, &link, err) < 0)
        return -1;
    fd_release(&link.fd);
    return reply_empty(req, 204);
}

static int handle_envs(struct request *req, UNUSED void *args, struct error *err)
{
    struct pairs env;
    if (command_environment(&req->call, envd_sandbox(req), &env, err) < 0)
        return -1;
    return reply_json(req, 200, json_of_pairs(&env));
}

int envd_reply_preflight(struct request *req, const char *methods)
{
    const char *headers = request_header(req, "Access-Control-Request-Headers");
    reply_header(req, "Access-Control-Allow-Methods", methods);
    reply_header(req, "Access-Control-Allow-Headers", text_is_empty(headers) ? "*" : headers);
    reply_header(req, "Access-Control-Max-Age", "7200");
    return reply_empty(req, 204);
}

/* A browser's preflight, or a mistake. An unknown call must not look like a missing file. */
static int handle_other(struct request *req, UNUSED void *args, struct error *err)
{
    if (text_equal(req->method, "OPTIONS"))
        return envd_reply_preflight(req, "GET, HEAD, POST");
    return error_set(err, connect_is_call(req) ? ERR_UNSUPPORTED : ERR_NOT_FOUND,
                     "there is no route %s %s on port %d", req->method, req->path, GUEST_PORT);
}

static const struct action health = { "sandbox.health", "Whether it runs.", SCOPE_PUBLIC };
static const struct action envs = { "command.environment", "The variables.", SCOPE_EXEC };
const struct action envd_preflight_action = { "preflight", "What a browser may send.",
                                              SCOPE_PUBLIC };

static const struct route plain_routes[] = {
    { "GET", "/health", &health, handle_health, 204 },
    { "GET", "/envs", &envs, handle_envs, 200 },
    { "*", "/*", &envd_preflight_action, handle_other, 204, BODY_STREAMED },
    { 0 },
};

/* Preflights and signed URLs name no sandbox, so there the path decides. */
static bool claims(struct request *req)
{
    /* A slug may be relayed to the public, so no header leads from it to anything but its port. */
    if (slug_of_host(&req->arena, request_header(req, "Host"), req->call.app->settings.domain))
        return false;
    struct port_address address = address_of_request(req);
    if (address.sandbox_id)
        return address.port == GUEST_PORT;
    return connect_is_call(req) || path_is("/files", req->path) || path_is("/health", req->path) ||
           path_is("/envs", req->path);
}

void envd_add_common_headers(struct request *req)
{
    reply_header(req, "Access-Control-Allow-Origin", "*");
    reply_header(req, "Access-Control-Expose-Headers", "*");
    reply_header(req, "X-Content-Type-Options", "nosniff");
    reply_header(req, "Content-Security-Policy", "sandbox; default-src 'none'");
    reply_header(req, "Cache-Control", "no-store");
}

static int authenticate(struct request *req, struct error *err)
{
    envd_add_common_headers(req);
    if (req->route->action == &envd_preflight_action)
        return 0;
    req->front_state = ARENA_NEW(&req->arena, struct access, 1);
    if (access_check(req, req->front_state, err) < 0)
        return -1;
    return connect_is_call(req) ? connect_check_codec(req, err) : 0;
}

/* The SDKs know a sandbox that is not running by this status and the words "was not found". */
static void reply_not_running(struct request *req, const struct error *err)
{
    struct error told = *err;
    if (err->code == ERR_PAUSED)
        error_format(&told, ERR_PAUSED, "The sandbox was not found: it is paused, so resume it");
    else
        error_format(&told, ERR_GONE, "The sandbox was not found");
    json_t *body = error_json(&told);
    const char *id = address_of_request(req).sandbox_id;
    if (id)
        json_object_set_new(body, "sandboxId", json_of_text(id));
    reply_json(req, 502, body);
}

static void reply_failure(struct request *req, const struct error *err)
{
    if (err->code == ERR_GONE || err->code == ERR_PAUSED)
        reply_not_running(req, err);
    else if (connect_is_call(req))
        connect_reply_error(req, err);
    else if (err->code == ERR_UNAUTHENTICATED) /* callers compare this body with envd's, whole */
        reply_json(req, 401,
                   json_pack("{si so}", "code", 401, "message", json_of_text(err->message)));
    else
        reply_error(req, err);
}

const struct front envd_front = {
    .tables = (const struct route *const[]){ process_routes, input_routes, filesystem_routes,
                                             watch_routes, download_routes, upload_routes,
                                             plain_routes, NULL },
    .claims = claims,
    .authenticate = authenticate,
    .takes_access_token = true,
    .reply_error = reply_failure,
};
