/* The routes for tenants, their keys, what they have done and used, the nodes, and metrics. */
#pragma once

#include "http/router.h"

extern const struct route tenant_routes[], key_routes[], node_routes[], report_routes[],
    prometheus_routes[];
