#include "dispatch.h"

#include "admission.h"
#include "base/clock.h"
#include "base/log_fields.h"
#include "base/text.h"
#include "figures.h"
#include "fleet.h"
#include "storage.h"
#include "store/artifacts.h"
#include "store/egress.h"
#include "store/moves.h"
#include "store/observed.h"
#include "store/operations.h"

#define BATCH 256
/* An order that is unanswered for this long is sent again; the node joins it to the first. */
#define ORDER_TIMEOUT_MS 30000
#define RETRY_MS 200

int dispatch_declare_ended(struct scheduler *scheduler, const char *sandbox_id, const char *reason,
                           const char *detail, struct error *err)
{
    Control__Status status = CONTROL__STATUS__INIT;
    status.sandbox_id = (char *)sandbox_id;
    status.state = CONTROL__STATE__ENDED;
    status.changed_ms = clock_unix_ms();
    status.end_reason = (char *)reason;
    status.detail = (char *)detail;
    if (text_equal(reason, "lost"))
        figures_note_loss();
    return store_sandbox_observe(scheduler->db, NULL, &status, err);
}

int dispatch_declare_lost(struct scheduler *scheduler, const char *sandbox_id, struct error *err)
{
    log_error("the node of sandbox %s has no record of it", sandbox_id);
    return dispatch_declare_ended(scheduler, sandbox_id, "lost", "its node has no record of it",
                                  err);
}

static int postpone(struct scheduler *scheduler, int64_t operation_id, struct error *err)
{
    scheduler_wake_in(scheduler, RETRY_MS + 1);
    return store_operation_postpone(scheduler->db, operation_id, RETRY_MS, err);
}

/* `failure` is NULL for success. */
static int finish(struct scheduler *scheduler, const struct due_operation *done,
                  const struct error *failure, struct error *err)
{
    figures_note_operation(done->operation, failure, done->age_ms);
    log_with(failure ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
             LOG_FIELDS({ "sandbox_id", done->sandbox_id }, LOG_NUMBER("operation_id", done->id),
                        { "node_id", done->node_id }, LOG_NUMBER("duration_ms", done->age_ms)),
             "%s %s%s", operation_name(done->operation), failure ? "failed: " : "is done",
             failure ? failure->message : "");
    return store_operation_finish(scheduler->db, done->id, failure, err);
}

/* What came back */

static struct due_operation operation_of(const struct rpc_call *call)
{
    const Control__Order *order = call->request.order;
    return (struct due_operation){
        .id = (int64_t)order->operation_id,
        .sandbox_id = order->sandbox_id,
        .operation = order->operation,
        .age_ms = clock_steady_ms() - call->asked_ms,
        .node_id = call->peer->id,
    };
}

static int record_success(struct scheduler *scheduler, const struct rpc_call *call,
                          struct error *err)
{
    const Control__Order *order = call->request.order;
    const Control__Operation *operation = order->operation;
    switch (operation->kind_case) {
    case CONTROL__OPERATION__KIND_KILL:
        /* Does nothing if the node's own status has ended it, as it will have unless it never
         * started there. */
        return dispatch_declare_ended(scheduler, order->sandbox_id, operation->kill->reason, "",
                                      err);
    case CONTROL__OPERATION__KIND_SNAPSHOT:
        return store_snapshot_made(scheduler->db, operation->snapshot->artifact_id, call->peer->id,
                                   call->reply->artifact, err);
    case CONTROL__OPERATION__KIND_START:
        return store_artifact_copied(
            scheduler->db, &(struct artifact_copy){ operation->start->artifact_id, call->peer->id },
            err);
    case CONTROL__OPERATION__KIND_DEPART:
        scheduler->may_have_transfers = true;
        return 0;
    case CONTROL__OPERATION__KIND_ROLLBACK:
        return store_sandbox_rebase(scheduler->db, order->sandbox_id,
                                    operation->rollback->artifact_id, err);
    case CONTROL__OPERATION__KIND_EGRESS:
        return store_egress_confirm(scheduler->db, order->sandbox_id, operation->egress, err);
    default:
        return 0;
    }
}

static int record_refusal(struct scheduler *scheduler, struct rpc_call *call,
                          const struct error *refusal, struct error *err)
{
    const Control__Order *order = call->request.order;
    log_info("node %s refused sandbox %s: %s", call->peer->id, order->sandbox_id, refusal->message);
    figures_note_retry(true);
    int requeued =
        store_operation_refused(scheduler->db, order->operation_id, call->peer->id, refusal, err);
    if (requeued <= 0)
        return requeued;
    return store_sandbox_place(scheduler->db, order->sandbox_id, NULL, &(uint64_t){ 0 }, err);
}

static int conclude_order(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    const Control__Order *order = call->request.order;
    const Control__Reply *reply = call->reply;
    Control__Operation__KindCase kind = order->operation->kind_case;
    struct error failure = call->failure;
    bool failed = !reply || fault_check(reply->fault, &failure) < 0;

    if (!reply || (failed && kind == CONTROL__OPERATION__KIND_KILL)) {
        log_warn("%s of sandbox %s will be sent again: %s", operation_name(order->operation),
                 order->sandbox_id, failure.message);
        figures_note_retry(false);
        return postpone(scheduler, order->operation_id, err);
    }
    if (!failed && kind == CONTROL__OPERATION__KIND_SNAPSHOT && !reply->artifact) {
        error_format(&failure, ERR_INTERNAL, "the sandbox's node did not describe the snapshot");
        failed = true;
    }
    if (storage_note_damage(scheduler, call, err) < 0)
        return -1;
    if (failed && kind == CONTROL__OPERATION__KIND_START && !reply->status)
        return record_refusal(scheduler, call, &failure, err);

    /* To the caller of a control route, a sandbox that is gone is one that was not found. */
    bool is_gone = failed && failure.code == ERR_GONE;
    failure.code = is_gone ? ERR_NOT_FOUND : failure.code;

    /* First, because the end of a sandbox closes its open operations with a vaguer error. */
    const struct due_operation done = operation_of(call);
    if (finish(scheduler, &done, failed ? &failure : NULL, err) < 0)
        return -1;
    if (reply->status && store_sandbox_observe(scheduler->db, call->peer->id, reply->status, err))
        return -1;
    if (kind != CONTROL__OPERATION__KIND_START && (reply->status || order->arrival) &&
        store_traveller_heard(scheduler->db, order->sandbox_id, err) < 0)
        return -1;
    if (failed && kind == CONTROL__OPERATION__KIND_DEPART &&
        store_traveller_give_up(scheduler->db, order->sandbox_id, failure.message, err) < 0)
        return -1;
    if (is_gone && !reply->status)
        return dispatch_declare_lost(scheduler, order->sandbox_id, err);
    return failed ? 0 : record_success(scheduler, call, err);
}

/* What is due */

static int send_order(struct scheduler *scheduler, const struct due_operation *due,
                      struct error *err)
{
    struct peer *peer = fleet_find(scheduler, due->node_id);
    if (!peer)
        return postpone(scheduler, due->id, err);

    struct rpc_call *call =
        peer_call(scheduler, peer, MIN(due->left_ms, ORDER_TIMEOUT_MS), conclude_order);
    struct arena *arena = &call->arena;
    Control__Order *order = MESSAGE_NEW(arena, control__order);
    order->operation_id = due->id;
    order->sandbox_id = arena_strdup(arena, due->sandbox_id);
    order->generation = due->generation;
    order->operation = message_copy(arena, &due->operation->base);
    call->asked_ms = clock_steady_ms() - due->age_ms;
    call->request.request_id = arena_strdup(arena, due->request_id);
    call->request.call_case = CONTROL__REQUEST__CALL_ORDER;
    call->request.order = order;
    if (due->is_arriving &&
        !(order->arrival = store_traveller_arrival(scheduler->db, due->sandbox_id, arena, err)))
        return -1;
    return store_operation_mark_sent(scheduler->db, due->id, err);
}

static int fail_unplaced(struct scheduler *scheduler, const struct due_operation *due,
                         const struct error *failure, struct error *err)
{
    if (finish(scheduler, due, failure, err) < 0)
        return -1;
    return dispatch_declare_ended(scheduler, due->sandbox_id, "failed", failure->message, err);
}

/* Sends an operation that needs room on a node, once there is some. */
static int admit(struct admission *admission, struct due_operation *due, struct error *err)
{
    struct scheduler *scheduler = admission->scheduler;
    struct error why;
    switch (admission_decide(admission, due, &why, err)) {
    case ADMITTED:
        return send_order(scheduler, due, err);
    case KEPT_WAITING:
        return 0;
    case TURNED_AWAY:
        return due->node_id ? finish(scheduler, due, &why, err)
                            : fail_unplaced(scheduler, due, &why, err);
    default:
        return -1;
    }
}

/*
 * The node may have acted without our hearing of it. A start is therefore undone, and for anything
 * else an empty Retime fetches the sandbox's status once the node answers again.
 */
static int follow_up(struct scheduler *scheduler, const struct due_operation *due,
                     struct error *err)
{
    Control__Kill kill = CONTROL__KILL__INIT;
    kill.reason = "failed";
    Control__Retime nothing = CONTROL__RETIME__INIT;
    Control__Operation undo = OPERATION(KILL, kill, &kill),
                       ask = OPERATION(RETIME, retime, &nothing);

    bool was_start = due->operation->kind_case == CONTROL__OPERATION__KIND_START;
    if (was_start && store_sandbox_condemn(scheduler->db, due->sandbox_id, "scheduler", err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    struct intent intent = { due->sandbox_id, was_start ? &undo : &ask,
                             .request_id = due->request_id };
    scheduler_wake_in(scheduler, 0);
    return store_operation_add(scheduler->db, &intent, &(int64_t){ 0 }, err);
}

static int expire(struct scheduler *scheduler, const struct due_operation *due, struct error *err)
{
    const char *name = operation_name(due->operation);
    struct error failure;
    if (due->ever_sent)
        error_format(&failure, ERR_TIMEOUT, "the sandbox's node did not finish the %s in time",
                     name);
    else
        error_format(&failure, ERR_UNAVAILABLE, "no node was free to begin the %s in time", name);

    if (!due->node_id && due->operation->kind_case == CONTROL__OPERATION__KIND_START)
        return fail_unplaced(scheduler, due, &failure, err);
    if (finish(scheduler, due, &failure, err) < 0)
        return -1;
    return due->ever_sent ? follow_up(scheduler, due, err) : 0;
}

static int dispatch(struct admission *admission, struct due_operation *due, struct error *err)
{
    struct scheduler *scheduler = admission->scheduler;
    if (due->left_ms <= 0)
        return expire(scheduler, due, err);
    if (due->node_id)
        return due->waking_mib && !due->ever_sent ? admit(admission, due, err)
                                                  : send_order(scheduler, due, err);
    if (due->operation->kind_case == CONTROL__OPERATION__KIND_START)
        return admit(admission, due, err);
    /* Only a kill can overtake a start. */
    return dispatch_declare_ended(scheduler, due->sandbox_id, "killed", "", err);
}

int dispatch_step(struct scheduler *scheduler, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct due_operation *due;
    size_t count;
    if (store_operations_due(scheduler->db, scheduler->settings.region, scheduler->epoch, BATCH,
                             &arena, &due, &count, err) < 0)
        return -1;

    struct admission admission = { scheduler, &arena };
    for (size_t i = 0; i < count && scheduler_has_time(scheduler); i++) {
        log_set_request(due[i].request_id);
        int result = dispatch(&admission, &due[i], err);
        log_set_request(NULL);
        if (result < 0)
            return -1;
    }
    if (count == BATCH && admission.waiting < count)
        scheduler_wake_in(scheduler, 0);
    return 0;
}
