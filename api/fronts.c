/* Everything that the API serves. */
#include "code/fronts.h"
#include "admin/routes.h"
#include "dashboard/front.h"
#include "e2b/cleanup.h"
#include "e2b/routes.h"
#include "envd/front.h"
#include "http/health.h"
#include "http/llms.h"
#include "http/openapi.h"
#include "mcp/front.h"
#include "oauth/front.h"
#include "preview/front.h"

static const struct front rest_front = {
    .tables = (const struct route *const[]){ health_routes,     openapi_routes,  llms_routes,
                                             unbuilt_routes,    sandbox_routes,  metadata_routes,
                                             cleanup_routes,    metrics_routes,  build_routes,
                                             tag_routes,        template_routes, type_routes,
                                             egress_routes,     port_routes,     tenant_routes,
                                             key_routes,        node_routes,     report_routes,
                                             prometheus_routes, app_routes,      NULL },
};

const struct front *const fronts[] = { &envd_front,  &interpreter_front, &preview_front,
                                       &rest_front,  &execute_front,     &mcp_front,
                                       &oauth_front, &dashboard_front,   NULL };
