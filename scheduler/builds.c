#include "builds.h"

#include "base/memory.h"
#include "store/build_reports.h"

#define SUPPLY_TIMEOUT_MS 10000

/* A node that lacks a piece asks again. */
static int conclude_supply(UNUSED struct scheduler *scheduler, UNUSED struct rpc_call *call,
                           UNUSED struct error *err)
{
    return 0;
}

static int supply(struct scheduler *scheduler, struct peer *peer, struct build_source source,
                  const Build__Piece *wanted, struct error *err)
{
    struct rpc_call *call = peer_call(scheduler, peer, SUPPLY_TIMEOUT_MS, conclude_supply);
    call->request.call_case = CONTROL__REQUEST__CALL_SUPPLY;
    call->request.supply = message_copy(&call->arena, &wanted->base);
    return store_build_piece(scheduler->db, source, call->request.supply, &call->arena, err);
}

int builds_apply_report(struct scheduler *scheduler, struct peer *peer, int64_t time_ms,
                        const Control__BuildReport *report, struct error *err)
{
    const struct build_source source = { peer->id, report->sandbox_id };
    switch (report->news_case) {
    case CONTROL__BUILD_REPORT__NEWS_LOG:
        return store_build_add_log(scheduler->db, source, time_ms, report->log, err);
    case CONTROL__BUILD_REPORT__NEWS_WANTED:
        return supply(scheduler, peer, source, report->wanted, err);
    case CONTROL__BUILD_REPORT__NEWS_IMAGE:
        return store_build_add_image(scheduler->db, source, report->image, err);
    case CONTROL__BUILD_REPORT__NEWS_OUTCOME:
        return store_build_conclude(scheduler->db, source, report->outcome, err);
    default:
        return 0;
    }
}
