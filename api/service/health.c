#include "service/health.h"

#include "store/cluster.h"

const struct action health_action = { "health", "Say that this API is alive.", SCOPE_PUBLIC };
const struct action readiness_action = {
    "readiness", "Say whether this region can start a sandbox, or what it lacks.", SCOPE_PUBLIC
};

int health_check_ready(struct call *call, struct error *err)
{
    if (call->app->is_leaving)
        return error_set(err, ERR_UNAVAILABLE, "this API is shutting down");
    const char *region = call_region(call);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    struct readiness readiness;
    if (!db || store_readiness(db, region, &readiness, err) < 0)
        return -1;

    const char *missing = !readiness.has_scheduler  ? "scheduler"
                          : !readiness.has_node     ? "node that answers"
                          : !readiness.has_template ? "template"
                                                    : NULL;
    return missing ? error_set(err, ERR_UNAVAILABLE, "region %s has no %s", region, missing) : 0;
}
