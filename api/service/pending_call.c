#include "service/pending_call.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/pending_calls.h"
#include "store/revocations.h"

#define LASTING_MS 200
#define RENEWAL_MS 10000
#define LEASE_MS (3 * RENEWAL_MS) /* for which a dead replica's call still counts */

static const char *subject_of(struct arena *arena, const char *request_id)
{
    return arena_printf(arena, "call:%s", request_id);
}

static struct pending_call_row row_of(struct call *call, const char *handle)
{
    const struct caller *caller = &call->caller;
    const char *owned =
        arena_printf(call->arena, "%s\n%s\n%s", caller->secret_id, caller->via, handle);
    return (struct pending_call_row){
        .request_id = call->request_id,
        .tenant_id = caller->tenant_id,
        .region = call_region(call),
        .handle = digest_of(call->arena, owned),
        .age_ms = clock_steady_ms() - call->started_ms,
    };
}

void pending_call_begin(struct pending_call *pending, struct call *call, const char *handle, int fd)
{
    *pending = (struct pending_call){ call, handle, fd,
                                      handle ? call->started_ms + LASTING_MS : NO_DEADLINE };
}

int64_t pending_call_tend(struct pending_call *pending)
{
    if (deadline_left_ms(pending->next_renewal) != 0)
        return pending->next_renewal;

    struct call *call = pending->call;
    if (!pending->tether.owner)
        tether_tie(&pending->tether, &call->app->tethers, subject_of(call->arena, call->request_id),
                   pending->fd);
    struct error err;
    struct pending_call_row row = row_of(call, pending->handle);
    auto_store struct store *db = store_acquire(call->app->pool, &err);
    if (!db || store_pending_call_renew(db, &row, LEASE_MS, &err) < 0)
        log_warn("a call cannot be cancelled for now: %s", err.message);
    pending->next_renewal = deadline_in(RENEWAL_MS);
    return pending->next_renewal;
}

/* Stopping the API cuts every tether, the credential's first. */
bool pending_call_was_cancelled(const struct pending_call *pending)
{
    return pending->tether.is_cut && !call_was_cut(pending->call);
}

void pending_call_end(struct pending_call *pending)
{
    if (!pending->tether.owner)
        return;
    tether_untie(&pending->tether);
    struct error ignored; /* the lease runs out anyway */
    auto_store struct store *db = store_acquire(pending->call->app->pool, &ignored);
    if (db)
        store_pending_call_delete(db, pending->call->request_id, &ignored);
}

int pending_call_cancel(struct call *call, const char *handle, struct error *err)
{
    clock_sleep_ms(deadline_left_ms(call->started_ms + 2 * LASTING_MS));
    struct pending_call_row row = row_of(call, handle);
    const char *target;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_pending_call_match(db, &row, call->arena, &target, err) < 0)
        return -1;
    if (!target)
        return 0;
    return store_revocation_add(db, subject_of(call->arena, target), row.tenant_id, row.region,
                                err);
}
