/* The routes under /sandboxes. */
#include "base/text.h"
#include "e2b/routes.h"
#include "e2b/views.h"
#include "service/create.h"
#include "service/logs.h"
#include "service/snapshot.h"

#define MAX_IDEMPOTENCY_KEY 255

int reply_page(struct request *req, json_t *items, const char *next_token)
{
    if (next_token)
        reply_header(req, "X-Next-Token", next_token);
    return reply_json(req, 200, items);
}

static int reply_sandbox(struct request *req, unsigned status, const struct sandbox *sandbox,
                         struct error *err)
{
    json_t *view = view_detail(&req->call, sandbox, err);
    return view ? reply_json(req, status, view) : -1;
}

/* The same request may be written with its keys in another order. */
static struct bytes canonical_body(struct request *req)
{
    struct bytes sent = { req->body.data, req->body.len };
    const json_t *body = json_parse(&req->arena, sent, &(struct error){ 0 });
    auto_free char *text = body ? json_dumps(body, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    const char *canonical =
        arena_printf(&req->arena, "%s%s", req->target + strlen(req->path), text ? text : "{}");
    return (struct bytes){ canonical, strlen(canonical) };
}

static int handle_create(struct request *req, void *untyped, struct error *err)
{
    struct create_args *args = untyped;
    const char *key = request_header(req, "Idempotency-Key");
    if (key && (!*key || strlen(key) > MAX_IDEMPOTENCY_KEY))
        return error_set(err, ERR_INVALID, "Idempotency-Key must have 1 to %d characters",
                         MAX_IDEMPOTENCY_KEY);
    if (key) {
        args->idempotency_key = key;
        args->request = canonical_body(req);
    }

    struct sandbox sandbox;
    if (sandbox_create(&req->call, args, &sandbox, err) < 0)
        return -1;
    return reply_sandbox(req, 201, &sandbox, err);
}

static int handle_get(struct request *req, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(&req->call, args->sandbox_id, &sandbox, err) < 0)
        return -1;
    if (sandbox.status->state == CONTROL__STATE__STARTING)
        return error_set(err, ERR_CONFLICT, "sandbox '%s' is still starting", sandbox.id);
    return reply_sandbox(req, 200, &sandbox, err);
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct sandbox_list list;
    if (sandbox_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_listed(&list.items[i]));
    return reply_page(req, items, list.next_token);
}

static int handle_kill(struct request *req, void *args, struct error *err)
{
    return sandbox_kill(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_connect(struct request *req, void *args, struct error *err)
{
    struct sandbox sandbox;
    bool resumed;
    if (sandbox_connect(&req->call, args, &sandbox, &resumed, err) < 0)
        return -1;
    return reply_sandbox(req, resumed ? 201 : req->route->status, &sandbox, err);
}

static int handle_retime(struct request *req, void *args, struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_retime(&req->call, args, &sandbox, err) < 0)
        return -1;
    return req->route->status == 204 ? reply_empty(req, 204)
                                     : reply_sandbox(req, 200, &sandbox, err);
}

static int handle_pause(struct request *req, void *args, struct error *err)
{
    return sandbox_pause(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_fork(struct request *req, void *args, struct error *err)
{
    struct fork *forks;
    size_t count;
    if (sandbox_fork(&req->call, args, &forks, &count, err) < 0)
        return -1;

    json_t *results = json_array();
    for (struct fork *fork = forks; fork < forks + count; fork++) {
        json_t *view =
            fork->failure.code ? NULL : view_detail(&req->call, &fork->sandbox, &fork->failure);
        json_array_append_new(results,
                              view ? json_pack("{so}", "sandbox", view)
                                   : json_pack("{so}", "error", error_json(&fork->failure)));
    }
    return reply_json(req, 201, results);
}

static int handle_rollback(struct request *req, void *args, struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_rollback(&req->call, args, &sandbox, err) < 0)
        return -1;
    return reply_sandbox(req, 200, &sandbox, err);
}

/* `logs` is the older form, whose lines are JSON text. */
static int handle_logs(struct request *req, void *args, struct error *err)
{
    struct sandbox_event *events;
    size_t count;
    if (sandbox_logs(&req->call, args, &events, &count, err) < 0)
        return -1;

    json_t *lines = json_array(), *entries = json_array();
    for (const struct sandbox_event *event = events; event < events + count; event++) {
        json_t *line = json_pack("{ss ss ss}", "level", event->level, "logger", event->kind,
                                 "message", event->message);
        json_array_append_new(lines, json_pack("{so ss}", "timestamp", json_of_time(event->time_ms),
                                               "line", json_render(&req->arena, line).data));
        json_array_append_new(entries, json_pack("{so ss ss s{ss}}", "timestamp",
                                                 json_of_time(event->time_ms), "level",
                                                 event->level, "message", event->message, "fields",
                                                 "logger", event->kind));
    }
    if (text_after(req->route->path, "/v2/")) {
        json_decref(lines);
        return reply_json(req, 200, json_pack("{so}", "logs", entries));
    }
    return reply_json(req, 200, json_pack("{so so}", "logs", lines, "logEntries", entries));
}

#define SANDBOX "/sandboxes/{sandboxID}"

const struct route sandbox_routes[] = {
    { "POST", "/sandboxes", &sandbox_create_action, handle_create, 201 },
    { "POST", "/v2/sandboxes", &sandbox_create_action, handle_create, 201 },
    { "GET", "/sandboxes", &sandbox_list_action, handle_list, 200 },
    { "GET", "/v2/sandboxes", &sandbox_list_action, handle_list, 200 },
    { "GET", SANDBOX, &sandbox_get_action, handle_get, 200 },
    { "DELETE", SANDBOX, &sandbox_kill_action, handle_kill, 204 },
    { "POST", SANDBOX "/connect", &sandbox_connect_action, handle_connect, 200 },
    { "POST", "/v2" SANDBOX "/connect", &sandbox_connect_action, handle_connect, 200 },
    { "POST", SANDBOX "/resume", &sandbox_connect_action, handle_connect, 201 },
    { "POST", SANDBOX "/pause", &sandbox_pause_action, handle_pause, 204 },
    { "POST", SANDBOX "/timeout", &sandbox_timeout_action, handle_retime, 204 },
    { "POST", SANDBOX "/refreshes", &sandbox_keepalive_action, handle_retime, 204 },
    { "PUT", SANDBOX "/paused-retention", &sandbox_retention_action, handle_retime, 204 },
    { "PATCH", SANDBOX "/lifecycle", &sandbox_retime_action, handle_retime, 200,
      .is_strict = true },
    { "POST", SANDBOX "/fork", &sandbox_fork_action, handle_fork, 201 },
    { "POST", SANDBOX "/rollback", &sandbox_rollback_action, handle_rollback, 200,
      .is_strict = true },
    { "GET", SANDBOX "/logs", &sandbox_logs_action, handle_logs, 200 },
    { "GET", "/v2" SANDBOX "/logs", &sandbox_logs_action, handle_logs, 200 },
    { 0 },
};
