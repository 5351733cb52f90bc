#include "http/health.h"

#include "service/health.h"

static int handle_health(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    return reply_json(req, 200, json_pack("{ss ss}", "status", "ok", "version", PADDOCK_VERSION));
}

static int handle_ready(struct request *req, UNUSED void *args, struct error *err)
{
    if (health_check_ready(&req->call, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{ss}", "status", "ready"));
}

const struct route health_routes[] = {
    { "GET", "/healthz", &health_action, handle_health, 200 },
    { "HEAD", "/healthz", &health_action, handle_health, 200 },
    { "HEAD", "/readyz", &readiness_action, handle_ready, 200 },
    { "GET", "/readyz", &readiness_action, handle_ready, 200 },
    { 0 },
};
