#include "http/tally.h"

#include "base/log_fields.h"
#include "core/figures.h"
#include "http/router.h"
#include "metrics/metric.h"
#include "service/health.h"

/* Not a 502, which tells of a sandbox, nor a probe, which would repeat it every second. */
static bool is_our_failure(const struct request *req)
{
    return (req->status == 500 || req->status == 503 || req->status == 504) && req->failure.code &&
           req->route->action != &readiness_action;
}

void request_tally(struct request *req)
{
    const struct call *call = &req->call;
    const char *action = req->route ? req->route->action->name : NULL;
    int64_t duration_us = metric_clock_us() - req->began_us;
    figures_note_request(action, req->status, duration_us);

    if (!req->route)
        return;
    enum log_level level = is_our_failure(req) ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG;
    if (!log_wants(level))
        return;
    /* The route and not the path, which may hold a ticket. A client's id is only noted, since ours
     * must be unique. */
    log_with(level,
             LOG_FIELDS({ "action", action }, LOG_NUMBER("status", req->status),
                        LOG_NUMBER("duration_ms", duration_us / 1000),
                        { "tenant", call->caller.tenant_name }, { "key_id", call->caller.key_id },
                        { "sandbox_id", call->sandbox_id }, { "client", request_client(req) },
                        { "client_request_id", request_header(req, "X-Request-Id") }),
             "%s %s: %u%s%s", req->method, req->route->path, req->status,
             req->failure.code ? " " : "", req->failure.message);
}
