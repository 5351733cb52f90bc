/* Everything that the API serves. */
#include "http/health.h"

static const struct front rest_front = {
    .tables = (const struct route *const[]){ health_routes, NULL },
};

const struct front *const fronts[] = { &rest_front, NULL };
