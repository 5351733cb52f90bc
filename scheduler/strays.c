#include "strays.h"

#include "base/log.h"
#include "store/observed.h"
#include "store/operations.h"
#include "store/strays.h"

#define KILL_TIMEOUT_MS 15000

int strays_reconcile(struct scheduler *scheduler, struct peer *peer,
                     const Control__Inventory *inventory, struct error *err)
{
    struct store *db = scheduler->db;
    auto_arena struct arena arena = { 0 };
    struct reconciliation found;
    if (store_strays_reconcile(db, peer->id, inventory, &arena, &found, err) < 0)
        return -1;
    if (found.quarantined)
        log_warn(
            "node %s has %zu sandboxes that this database does not know, as if it were "
            "restored from a backup; they are quarantined",
            peer->id, found.quarantined);
    for (size_t i = 0; i < found.news_count; i++) {
        if (store_sandbox_observe(db, peer->id, inventory->sandboxes[found.news[i]], err) < 0)
            return -1;
    }
    return store_operations_skip_past(db, inventory->last_operation_id, err);
}

/* One that fails is listed again once its time is up. */
static int conclude_kill(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    const Control__Order *order = call->request.order;
    struct stray stray = { order->sandbox_id, order->generation };
    if (call->reply && fault_check(call->reply->fault, &call->failure) == 0) {
        log_info("node %s no longer has a stray copy of %s", call->peer->id, stray.sandbox_id);
        return store_stray_killed(scheduler->db, call->peer->id, &stray, err);
    }
    log_warn("node %s still has a stray copy of %s: %s", call->peer->id, stray.sandbox_id,
             call->failure.message);
    return 0;
}

static void send_kill(struct scheduler *scheduler, struct peer *peer, const struct stray *stray)
{
    struct rpc_call *call = peer_call(scheduler, peer, KILL_TIMEOUT_MS, conclude_kill);
    Control__Order *order = MESSAGE_NEW(&call->arena, control__order);
    order->sandbox_id = arena_strdup(&call->arena, stray->sandbox_id);
    order->generation = stray->generation;
    order->operation = MESSAGE_NEW(&call->arena, control__operation);
    order->operation->kind_case = CONTROL__OPERATION__KIND_KILL;
    order->operation->kill = MESSAGE_NEW(&call->arena, control__kill);
    order->operation->kill->reason = "lost";
    order->operation->kill->spares_later = true;
    call->request.call_case = CONTROL__REQUEST__CALL_ORDER;
    call->request.order = order;
}

int strays_step(struct scheduler *scheduler, struct error *err)
{
    for (struct peer *peer = scheduler->peers; peer; peer = peer->hh.next) {
        if (!peer->has_doomed_strays || !peer->conversation.ready)
            continue;
        auto_arena struct arena arena = { 0 };
        struct stray *due;
        size_t count;
        if (store_strays_due(scheduler->db, peer->id, KILL_TIMEOUT_MS, &arena, &due, &count, err))
            return -1;
        for (size_t i = 0; i < count; i++)
            send_kill(scheduler, peer, &due[i]);
    }
    return 0;
}
