#include "moves.h"

#include "admission.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "storage.h"
#include "store/moves.h"

#define MOVES_AT_ONCE 8
#define DEPART_TIMEOUT_MS 600000
#define RECHECK_MS 1000
#define RETRY_MS 5000

static int add_order(struct scheduler *scheduler, const char *sandbox_id,
                     const Control__Operation *operation, int64_t timeout_ms, struct error *err)
{
    struct intent intent = { sandbox_id, operation, .request_id = "move",
                             .timeout_ms = timeout_ms };
    return store_operation_add(scheduler->db, &intent, &(int64_t){ 0 }, err);
}

static struct demand demand_of(const struct scheduler *scheduler, const struct traveller *traveller)
{
    bool needs_room = traveller->will_wake || !*traveller->status->image_id;
    return admission_demand(scheduler, traveller->status->runtime,
                            needs_room ? traveller->memory_mib : 0,
                            needs_room ? traveller->cpu_count : 0);
}

/* Leaves *out NULL if there is none, or if it can just as well wake where it is. */
static int choose_target(struct scheduler *scheduler, const struct traveller *traveller,
                         struct arena *arena, const char **out, struct error *err)
{
    const Control__Status *status = traveller->status;
    bool has_memory = !*status->image_id || status->memory_kept;
    struct candidate *nodes;
    size_t count;
    if (store_move_candidates(scheduler->db, scheduler->epoch, traveller->sandbox_id,
                              has_memory ? status->runtime : NULL, arena, &nodes, &count, err) < 0)
        return -1;

    struct demand demand = demand_of(scheduler, traveller);
    *out = NULL;
    for (struct candidate *node = nodes; node < nodes + count; node++) {
        bool is_home = text_equal(node->id, traveller->node_id);
        if (is_home && !traveller->is_drained_out && placement_has_room(&demand, node))
            return 0;
        node->has_refused = is_home;
        node->has_artifact = text_equal(node->id, traveller->moving_to);
        node->can_fetch = true;
        node->is_busy = false;
    }
    const struct candidate *best = placement_choose(&demand, nodes, count, &(struct error){ 0 });
    *out = best ? best->id : NULL;
    return 0;
}

static int conclude_fetch(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    struct store *db = scheduler->db;
    const char *image_id = call->request.transfer->artifact_id;
    scheduler->next_moves = 0;
    switch (storage_outcome(scheduler, call, err)) {
    case TRANSFER_DONE:
        return store_traveller_move(db, image_id, call->peer->id, scheduler->epoch, err);
    case TRANSFER_UNDER_WAY:
        return store_traveller_turn_back(db, image_id, NULL, 0, err);
    case TRANSFER_DELAYED:
        return store_traveller_turn_back(db, image_id, NULL, RETRY_MS, err);
    case TRANSFER_FAILED:
        return store_traveller_turn_back(db, image_id, call->failure.message, RETRY_MS, err);
    default:
        return -1;
    }
}

static int stay(struct scheduler *scheduler, const struct traveller *traveller, const char *why,
                struct error *err)
{
    if (!traveller->is_drained_out)
        return store_traveller_wait(scheduler->db, traveller->sandbox_id, NULL, RETRY_MS, err);
    log_warn("sandbox %s cannot move: %s", traveller->sandbox_id, why);
    return store_traveller_give_up(scheduler->db, traveller->sandbox_id, why, err);
}

static int advance(struct scheduler *scheduler, const struct traveller *traveller,
                   struct arena *arena, struct error *err)
{
    const char *id = traveller->sandbox_id, *image_id = traveller->status->image_id;
    if (traveller->has_gpus)
        return stay(scheduler, traveller, "it holds GPUs of this node", err);
    if (!traveller->has_storage)
        return stay(scheduler, traveller, "its node has no --storage, so its files are there alone",
                    err);
    if (!traveller->is_portable && traveller->upload_problem)
        return stay(scheduler, traveller, traveller->upload_problem, err);
    if (*image_id ? !traveller->is_portable : traveller->has_orders) {
        /* One that stands still is looked at as soon as a transfer ends. Others make way. */
        bool stands_still = *traveller->status->transit_from || !*image_id;
        return store_traveller_wait(scheduler->db, id, NULL, stands_still ? 0 : RECHECK_MS, err);
    }

    const char *target_id;
    if (choose_target(scheduler, traveller, arena, &target_id, err) < 0)
        return -1;
    struct peer *target = target_id ? fleet_find(scheduler, target_id) : NULL;
    if (!target)
        return stay(scheduler, traveller,
                    "no other active node has room for it, the same --storage and the same version "
                    "of its runtime",
                    err);
    if (!*image_id) {
        Control__Operation depart =
            OPERATION(DEPART, depart, &(Control__Depart)CONTROL__DEPART__INIT);
        return add_order(scheduler, id, &depart, DEPART_TIMEOUT_MS, err);
    }
    storage_send(scheduler, target, CONTROL__TRANSFER__ACTION__FETCH, image_id,
                 traveller->will_wake, conclude_fetch);
    return store_traveller_wait(scheduler->db, id, target_id, TRANSFER_LEASE_MS, err);
}

/* An order that changes nothing is enough to make a node take a sandbox in, and land it. */
static int nudge_waiting(struct scheduler *scheduler, struct arena *arena, struct error *err)
{
    Control__Operation nothing = OPERATION(RETIME, retime, &(Control__Retime)CONTROL__RETIME__INIT);
    const char **ids;
    size_t count;
    if (store_travellers_to_nudge(scheduler->db, scheduler->settings.region, scheduler->epoch,
                                  RETRY_MS, arena, &ids, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (add_order(scheduler, ids[i], &nothing, 0, err) < 0)
            return -1;
    }
    return 0;
}

int moves_step(struct scheduler *scheduler, struct error *err)
{
    if (deadline_left_ms(scheduler->next_moves) > 0)
        return 0;
    scheduler->next_moves = deadline_in(RECHECK_MS);

    auto_arena struct arena arena = { 0 };
    struct traveller *travellers;
    size_t count;
    if (store_travellers_due(scheduler->db, scheduler->settings.region, scheduler->epoch,
                             MOVES_AT_ONCE, &arena, &travellers, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (advance(scheduler, &travellers[i], &arena, err) < 0)
            return -1;
    }
    return nudge_waiting(scheduler, &arena, err);
}
