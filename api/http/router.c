#include "http/router.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/field_json.h"
#include "http/path.h"
#include "service/region.h"

/* Notes in `allowed` the methods that the path does take. */
static bool search_front(struct request *req, const struct front *front, struct buffer *allowed)
{
    for (const struct route *const *table = front->tables; *table; table++) {
        for (const struct route *route = *table; route->method; route++) {
            struct pairs captures = { 0 };
            if (!path_matches(&req->arena, route->path, req->path, &captures))
                continue;
            if (text_equal(route->method, req->method) || text_equal(route->method, "*")) {
                req->front = front;
                req->route = route;
                req->captures = captures;
                return true;
            }
            if (!text_lists(allowed->data, route->method, strlen(route->method)))
                buffer_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
        }
    }
    return false;
}

static int find_route(struct request *req, struct error *err)
{
    auto_buffer struct buffer allowed = { 0 };
    for (const struct front *const *front = fronts; *front && !req->front; front++) {
        if ((*front)->claims && !(*front)->claims(req))
            continue;
        if (search_front(req, *front, &allowed))
            return 0;
        if ((*front)->claims)
            req->front = *front;
    }
    if (!allowed.len)
        return error_set(err, ERR_NOT_FOUND, "there is no route %s %s", req->method, req->path);
    reply_header(req, "Allow", arena_strdup(&req->arena, allowed.data));
    return error_set(err, ERR_METHOD, "%s takes %s, not %s", req->path, allowed.data, req->method);
}

int router_find(struct request *req, struct error *err)
{
    bool is_readable = request_parse_target(req, err) == 0;
    return find_route(req, err) == 0 && (is_readable || req->front->relays_query) ? 0 : -1;
}

static int decode_texts(struct request *req, const struct pairs *texts, struct error *err)
{
    const struct field *fields = req->route->action->fields;
    return fields ? fields_decode_texts(fields, texts, &req->arena, req->args, err) : 0;
}

static int authenticate(struct request *req, struct error *err)
{
    if (req->front->authenticate)
        return req->front->authenticate(req, err);
    if (req->route->action->scope == SCOPE_PUBLIC)
        return 0;
    return call_authenticate(&req->call, request_key(req), err);
}

/* Traffic into a sandbox is free. A front whose routes are public counts for itself. */
static int count_request(struct call *call, struct error *err)
{
    bool is_free = SCOPE_BIT(call->action->scope) & (TRAFFIC_SCOPES | SCOPE_BIT(SCOPE_PUBLIC));
    return is_free ? 0 : call_spend(call, 1, err);
}

/* Regions share the database, so any API serves any of them. A sandbox's own host needs none. */
static int choose_region(struct request *req, struct error *err)
{
    const char *host = request_header(req, "Host");
    const char *region =
        host ? region_of_host(&req->arena, host, req->call.app->settings.domain) : NULL;
    bool is_for_api = region && (!strncasecmp(host, "api.", 4) || !strncasecmp(host, "mcp.", 4));
    return is_for_api ? region_enter(&req->call, region, err) : 0;
}

int router_begin(struct request *req, struct error *err)
{
    struct call *call = &req->call;
    if (router_find(req, err) < 0)
        return -1;
    call->action = req->route->action;
    call->started_ms = clock_steady_ms();
    call->sandbox_id = pairs_get(&req->captures, "sandboxID");
    if (choose_region(req, err) < 0 || authenticate(req, err) < 0 || count_request(call, err) < 0 ||
        call_admit(call, call->action, err) < 0)
        return -1;
    req->args = arena_alloc(&req->arena, req->route->action->args_size);
    return decode_texts(req, &req->query, err);
}

static int refuse_unknown(const struct field *fields, json_t *body, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (body, name, value) {
        const struct field *field = field_find(fields, name, FOR_REST);
        if (!field)
            return error_set(err, ERR_INVALID, "there is no field '%s'", name);
        if (field->type == FIELD_OBJECT && refuse_unknown(field->members, value, err) < 0)
            return -1;
    }
    return 0;
}

static int decode_body(struct request *req, struct error *err)
{
    if (req->route->body != BODY_FIELDS || req->body.len == 0)
        return 0;
    json_t *body = json_parse(&req->arena, (struct bytes){ req->body.data, req->body.len }, err);
    if (!body)
        return -1;
    if (!json_is_object(body) && !json_is_null(body))
        return error_set(err, ERR_INVALID, "the body must be a JSON object");
    const struct field *fields = req->route->action->fields;
    if (req->route->is_strict && refuse_unknown(fields, body, err) < 0)
        return -1;
    return fields_decode(fields, body, FOR_REST, &req->arena, req->args, err);
}

int router_handle(struct request *req, struct error *err)
{
    /* The path comes last, so that nothing can name another target than it does. */
    if (decode_body(req, err) < 0 || decode_texts(req, &req->captures, err) < 0 ||
        fields_check_required(req->route->action->fields, FOR_REST, req->args, err) < 0)
        return -1;
    return req->route->handle(req, req->args, err);
}

void router_fail(struct request *req, const struct error *err)
{
    req->failure = *err;
    if (req->front && req->front->reply_error)
        req->front->reply_error(req, err);
    else
        reply_error(req, err);
}
