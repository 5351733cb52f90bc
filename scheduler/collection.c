#include "collection.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet.h"
#include "store/artifacts.h"
#include "store/build_reports.h"
#include "store/retention.h"
#include "store/stored.h"

#define COLLECTION_MS 15000
#define DISCARD_TIMEOUT_MS 30000

/* A copy that could not be deleted is listed again by the next sweep. */
static int conclude_discard(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    struct artifact_copy copy = { call->request.discard->artifact_id, call->peer->id };
    if (call->reply && fault_check(call->reply->fault, &call->failure) == 0)
        return store_artifact_discarded(scheduler->db, &copy, err);
    log_warn("node %s still holds snapshot %s: %s", copy.node_id, copy.artifact_id,
             call->failure.message);
    return 0;
}

static void send_discard(struct scheduler *scheduler, const struct artifact_copy *copy)
{
    struct peer *peer = fleet_find(scheduler, copy->node_id);
    if (!peer || !peer->conversation.ready)
        return;
    struct rpc_call *call = peer_call(scheduler, peer, DISCARD_TIMEOUT_MS, conclude_discard);
    call->request.call_case = CONTROL__REQUEST__CALL_DISCARD;
    call->request.discard = MESSAGE_NEW(&call->arena, control__discard);
    call->request.discard->artifact_id = arena_strdup(&call->arena, copy->artifact_id);
}

int collection_step(struct scheduler *scheduler, struct error *err)
{
    const struct scheduler_settings *settings = &scheduler->settings;
    if (deadline_left_ms(scheduler->next_collection) > 0)
        return 0;
    scheduler->next_collection = deadline_in(MIN(COLLECTION_MS, settings->artifact_grace_ms));

    auto_arena struct arena arena = { 0 };
    struct artifact_copy *copies;
    size_t count;
    if (store_artifacts_collect(scheduler->db, settings->region, settings->artifact_grace_ms,
                                &arena, &copies, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        send_discard(scheduler, &copies[i]);
    if (store_stored_collect(scheduler->db, settings->region, settings->artifact_grace_ms, err) <
            0 ||
        store_forget_old(scheduler->db, settings->region, settings->history_ms, err) < 0 ||
        store_builds_forget(scheduler->db, settings->region, settings->history_ms, err) < 0)
        return -1;
    return store_forget_records(scheduler->db, settings->audit_ms, settings->usage_ms, err);
}
