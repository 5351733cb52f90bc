/* The parts of E2B that Paddock lacks answer 501 by name, rather than look like a wrong URL. */
#include "e2b/routes.h"

static const struct action volumes = { "volumes", "Volumes", SCOPE_PUBLIC };
static const struct action secrets = { "secrets", "Secrets", SCOPE_PUBLIC };
static const struct action publishing = { "publishing", "Public templates", SCOPE_PUBLIC };
static const struct action bulk_metrics = { "bulk_metrics", "Metrics of many sandboxes",
                                            SCOPE_PUBLIC };
static const struct action teams = { "teams", "Teams", SCOPE_PUBLIC };

static int refuse(struct request *req, UNUSED void *args, struct error *err)
{
    return error_set(err, ERR_UNSUPPORTED, "%s are not supported by Paddock",
                     req->route->action->summary);
}

const struct route unbuilt_routes[] = {
    { "*", "/volumes/*", &volumes, refuse, 501, BODY_STREAMED },
    { "*", "/volumecontent/*", &volumes, refuse, 501, BODY_STREAMED },
    { "*", "/secrets/*", &secrets, refuse, 501, BODY_STREAMED },
    { "*", "/teams/*", &teams, refuse, 501, BODY_STREAMED },
    { "PATCH", "/v2/templates/{id}", &publishing, refuse, 501, BODY_STREAMED },
    { "GET", "/sandboxes/metrics", &bulk_metrics, refuse, 501, BODY_STREAMED },
    { 0 },
};
