#include "service/quota.h"

#include <inttypes.h>

#include "service/lifecycle.h"

#define QUOTA_BIT(quota) (1U << (quota))
#define COMPUTE (QUOTA_BIT(QUOTA_RUNNING) | QUOTA_BIT(QUOTA_CPUS) | QUOTA_BIT(QUOTA_MEMORY_MIB))

static const struct {
    const char *unit, *remedy;
} words[] = {
    [QUOTA_RUNNING] = { "running sandboxes", "kill or pause one" },
    [QUOTA_PAUSED] = { "paused sandboxes", "kill a paused one" },
    [QUOTA_CPUS] = { "CPUs", "kill or pause a sandbox, or choose a smaller size" },
    [QUOTA_MEMORY_MIB] = { "MiB of memory", "kill or pause a sandbox, or choose a smaller size" },
    [QUOTA_SNAPSHOT_BYTES] = { "bytes of snapshots", "delete a snapshot" },
    [QUOTA_GPUS] = { "GPUs", "kill a sandbox that holds one" },
};

static unsigned quotas_of(const Control__Operation *operation)
{
    switch (operation->kind_case) {
    case CONTROL__OPERATION__KIND_START:
        /* A timer's pause cannot be refused, so too many of those stop new sandboxes instead. */
        return COMPUTE | QUOTA_BIT(QUOTA_PAUSED) |
               (operation->start->resources->gpu_count ? QUOTA_BIT(QUOTA_GPUS) : 0);
    case CONTROL__OPERATION__KIND_RESUME:
    case CONTROL__OPERATION__KIND_ROLLBACK:
        return COMPUTE;
    case CONTROL__OPERATION__KIND_PAUSE:
        return QUOTA_BIT(QUOTA_PAUSED);
    default:
        return 0;
    }
}

/* Only growth is refused, so that a tenant whose quota was lowered can use what it has. */
static int check(struct store *db, const struct tenant *tenant, unsigned quotas,
                 const struct amounts *before, struct error *err)
{
    struct amounts after;
    if (store_tenant_holdings(db, tenant->id, &after, err) < 0)
        return -1;
    for (enum quota quota = 0; quota < ARRAY_LEN(words); quota++) {
        int64_t most = tenant->quotas.of[quota], held = after.of[quota];
        if (quotas & QUOTA_BIT(quota) && most != UNLIMITED && held > MAX(most, before->of[quota]))
            return error_set(err, ERR_LIMIT,
                             "the tenant's quota is %" PRId64 " %s, and it would have %" PRId64
                             ": %s",
                             most, words[quota].unit, held, words[quota].remedy);
    }
    return 0;
}

int quota_add_operation(struct call *call, struct store *db, const struct intent *intent,
                        int64_t *id, struct error *err)
{
    Control__Operation__KindCase kind = intent->operation->kind_case;
    unsigned quotas = quotas_of(intent->operation);
    struct tenant tenant;
    int bound = quotas ? store_quotas_lock(db, intent->sandbox_id, call->caller.key_id, call->arena,
                                           &tenant, err)
                       : 0;
    if (bound <= 0)
        return bound < 0 ? -1 : store_operation_add(db, intent, id, err);

    /* A new sandbox has its row by now, and is growth in any case. */
    struct amounts before = { 0 };
    if ((kind != CONTROL__OPERATION__KIND_START &&
         store_tenant_holdings(db, tenant.id, &before, err) < 0) ||
        store_operation_add(db, intent, id, err) < 0)
        return -1;
    return check(db, &tenant, quotas, &before, err);
}

int quota_check_snapshots(struct call *call, struct store *db, const struct tenant *tenant,
                          struct error *err)
{
    if (call->caller.limits.no_quota || tenant->quotas.of[QUOTA_SNAPSHOT_BYTES] == UNLIMITED)
        return 0;
    return check(db, tenant, QUOTA_BIT(QUOTA_SNAPSHOT_BYTES), &(struct amounts){ 0 }, err);
}

int quota_check_timeout(const struct caller *caller, struct maybe_int asked_s, struct error *err)
{
    int64_t most_s = caller->max_timeout_s;
    if (most_s && asked_s.set && (asked_s.value == 0 || asked_s.value > most_s))
        return error_set(err, ERR_INVALID,
                         "the tenant's quota allows a timeout of 1 to %" PRId64
                         " seconds, not %" PRId64,
                         most_s, asked_s.value);
    return 0;
}

int64_t quota_timeout(const struct caller *caller, struct maybe_int asked_s, int64_t usual_s)
{
    int64_t most_s = MIN(caller->max_timeout_s, MAX_TIMER_S);
    return VALUE_OR(asked_s, most_s && (usual_s == 0 || usual_s > most_s) ? most_s : usual_s);
}
