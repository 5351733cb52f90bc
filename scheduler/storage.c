#include "storage.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/stored.h"

#define STEP_MS 1000
#define RETRY_MS 5000
/* Short, since a running sandbox on its way to another node stands still meanwhile. */
#define OUTAGE_PATIENCE_MS 15000

void storage_send(struct scheduler *scheduler, struct peer *peer, Control__Transfer__Action action,
                  const char *artifact_id, bool is_urgent,
                  int (*conclude)(struct scheduler *, struct rpc_call *, struct error *))
{
    struct rpc_call *call = peer_call(scheduler, peer, TRANSFER_CALL_MS, conclude);
    Control__Transfer *transfer = MESSAGE_NEW(&call->arena, control__transfer);
    transfer->action = action;
    transfer->artifact_id = arena_strdup(&call->arena, artifact_id);
    transfer->is_urgent = is_urgent;
    call->request.call_case = CONTROL__REQUEST__CALL_TRANSFER;
    call->request.transfer = transfer;
}

int storage_note_damage(struct scheduler *scheduler, const struct rpc_call *call, struct error *err)
{
    const char *id = call->reply ? call->reply->damaged_id : "";
    if (!*id)
        return 0;
    log_error("node %s finds %s damaged in the object store", call->peer->id, id);
    return store_stored_judge(scheduler->db, id, call->peer->id, true, err);
}

enum transfer_outcome storage_outcome(struct scheduler *scheduler, struct rpc_call *call,
                                      struct error *err)
{
    if (storage_note_damage(scheduler, call, err) < 0)
        return TRANSFER_UNRECORDED;
    if (call->reply && fault_check(call->reply->fault, &call->failure) == 0)
        return TRANSFER_DONE;
    /* Without a reply, the node is slow or silent. Liveness tells which. */
    if (!call->reply || call->failure.code == ERR_TIMEOUT || call->failure.code == ERR_CANCELLED)
        return TRANSFER_UNDER_WAY;
    if (call->failure.code != ERR_NOT_FOUND)
        log_warn("node %s could not transfer %s: %s", call->peer->id,
                 call->request.transfer->artifact_id, call->failure.message);
    if (call->failure.code != ERR_UNAVAILABLE || *call->reply->damaged_id)
        return TRANSFER_FAILED;

    struct transfer transfer = { call->request.transfer->artifact_id, call->peer->id };
    int has_lasted = store_transfer_missed(scheduler->db, &transfer, OUTAGE_PATIENCE_MS, err);
    return has_lasted < 0 ? TRANSFER_UNRECORDED : has_lasted ? TRANSFER_FAILED : TRANSFER_DELAYED;
}

static int conclude_transfer(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    const Control__Transfer *sent = call->request.transfer;
    struct transfer transfer = { sent->artifact_id, call->peer->id };
    struct store *db = scheduler->db;
    switch (storage_outcome(scheduler, call, err)) {
    case TRANSFER_DONE:
        scheduler->may_have_transfers = true;
        scheduler->next_moves = 0;
        if (sent->action == CONTROL__TRANSFER__ACTION__ERASE)
            return store_transfer_erased(db, &transfer, err);
        return store_transfer_uploaded(
            db, &transfer, call->reply->artifact ? call->reply->artifact->base_id : "", err);
    case TRANSFER_UNDER_WAY:
        return store_transfer_postpone(db, &transfer, NULL, 0, err);
    case TRANSFER_DELAYED:
        return store_transfer_postpone(db, &transfer, NULL, RETRY_MS, err);
    case TRANSFER_FAILED:
        return store_transfer_postpone(db, &transfer, &call->failure, RETRY_MS, err);
    default:
        return -1;
    }
}

int storage_step(struct scheduler *scheduler, struct error *err)
{
    const char *region = scheduler->settings.region;
    if (deadline_left_ms(scheduler->next_stocktaking) == 0) {
        scheduler->next_stocktaking = deadline_in(STEP_MS);
        scheduler->may_have_transfers = true;
        if (store_stored_want_artifacts(scheduler->db, region, err) < 0)
            return -1;
    }
    if (!scheduler->may_have_transfers)
        return 0;
    scheduler->may_have_transfers = false;

    auto_arena struct arena arena = { 0 };
    struct transfer *due;
    size_t count;
    if (store_transfers_claim(scheduler->db, region, scheduler->epoch, TRANSFER_LEASE_MS, &arena,
                              &due, &count, err) < 0)
        return -1;
    for (const struct transfer *at = due; at < due + count; at++) {
        struct peer *peer = fleet_find(scheduler, at->node_id);
        if (peer)
            storage_send(scheduler, peer, at->action, at->artifact_id, at->is_urgent,
                         conclude_transfer);
    }
    return 0;
}
