#include "service/census.h"

const struct action census_action = {
    "metrics", "Give the figures of this API and of the fleet, for Prometheus.", SCOPE_FLEET
};

int census_take(struct call *call, struct census *out, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_census(db, call->arena, &out->regions, &out->region_count, err) < 0)
        return -1;
    return store_nodes_report(db, NULL, NULL, call->arena, &out->nodes, &out->node_count, err);
}
