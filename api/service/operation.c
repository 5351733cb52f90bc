#include "service/operation.h"

#include <assert.h>

#include "base/log_fields.h"
#include "core/waiter.h"
#include "service/quota.h"
#include "store/cleanup.h"

/* For a lost wake-up, and to notice that the API is stopping. */
#define RECHECK_MS 500
/* Lets the scheduler's verdict on a late operation arrive before our own. */
#define VERDICT_MS 2000

static const struct {
    int64_t timeout_ms;
    bool never_expires; /* the caller stops waiting, but the scheduler keeps trying */
} limits[] = {
    [CONTROL__OPERATION__KIND_START] = { 180000 },
    [CONTROL__OPERATION__KIND_KILL] = { 10000, .never_expires = true },
    [CONTROL__OPERATION__KIND_RETIME] = { 45000 },
    [CONTROL__OPERATION__KIND_PAUSE] = { 600000 },
    [CONTROL__OPERATION__KIND_RESUME] = { 180000 },
    [CONTROL__OPERATION__KIND_SNAPSHOT] = { 600000 },
    [CONTROL__OPERATION__KIND_ROLLBACK] = { 180000 },
    /* Only the outcome tells the database which policy the node enforces. */
    [CONTROL__OPERATION__KIND_EGRESS] = { 45000, .never_expires = true },
    [CONTROL__OPERATION__KIND_KEEP] = { 45000, .never_expires = true },
    [CONTROL__OPERATION__KIND_SURVEY] = { SURVEY_TIMEOUT_MS },
};

static int64_t deadline_of(Control__Operation__KindCase kind)
{
    return deadline_in(limits[kind].timeout_ms + VERDICT_MS);
}

int operation_submit(struct call *call, struct store *db, struct intent intent, struct pending *out,
                     struct error *err)
{
    Control__Operation__KindCase kind = intent.operation->kind_case;
    assert((size_t)kind < ARRAY_LEN(limits) && limits[kind].timeout_ms > 0);

    intent.request_id = call->request_id;
    intent.timeout_ms = limits[kind].never_expires ? 0 : limits[kind].timeout_ms;
    out->deadline = deadline_of(kind);
    if (quota_add_operation(call, db, &intent, &out->id, err) < 0)
        return -1;
    log_with(LOG_LEVEL_INFO,
             LOG_FIELDS({ "sandbox_id", intent.sandbox_id }, LOG_NUMBER("operation_id", out->id),
                        { "tenant", call->caller.tenant_name }, { "key_id", call->caller.key_id }),
             "%s is asked for", operation_name(intent.operation));
    return 0;
}

struct pending operation_adopt(int64_t id, Control__Operation__KindCase kind)
{
    return (struct pending){ id, deadline_of(kind) };
}

/* A database that is away for a moment is no verdict: the operation goes on without us. */
static bool is_done(struct call *call, int64_t id, struct error *outcome)
{
    struct error ignored;
    auto_store struct store *db = store_acquire(call->app->pool, &ignored);
    return db && store_operation_outcome(db, id, outcome, &ignored) == 1;
}

int operation_await(struct call *call, struct pending pending, struct error *err)
{
    __attribute__((cleanup(watch_end))) struct watch watch;
    watch_begin(&watch, call->app->waiter, pending.id);

    while (!is_done(call, pending.id, err)) {
        if (call->app->stopping || deadline_left_ms(pending.deadline) == 0) {
            call->had_effect = true;
            return error_set(err, ERR_TIMEOUT, "no word from the node yet; this may still happen");
        }
        watch_wait(&watch, MIN(pending.deadline, deadline_in(RECHECK_MS)));
    }
    /* ERR_UNAVAILABLE is the verdict on an operation that no node began. */
    call->had_effect |= err->code != ERR_UNAVAILABLE;
    return err->code ? -1 : 0;
}

static int commit_intent(struct call *call, struct intent intent, struct pending *out,
                         struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        call_audit(call, db, intent.sandbox_id, intent.artifact_id, err) < 0 ||
        operation_submit(call, db, intent, out, err) < 0)
        return -1;
    return store_commit(db, err);
}

int operation_run(struct call *call, struct intent intent, struct error *err)
{
    struct pending pending;
    if (commit_intent(call, intent, &pending, err) < 0)
        return -1;
    return operation_await(call, pending, err);
}
