#include "silence.h"

#include "base/clock.h"
#include "base/log.h"
#include "dispatch.h"
#include "fleet.h"
#include "store/silence.h"

/* Each is longer than a restart of the node's agent takes. */
#define DISOWN_MS 5000
#define REFUSE_MS 10000
/* The grace time is counted in the database, but a new leader must see some silence for itself. */
#define WITNESS_MS 10000
#define RESIGN_MS 30000
#define LOSSES_PER_STEP 200

static int disown(struct scheduler *scheduler, struct peer *peer, struct error *err)
{
    peer->disowned_ms = clock_steady_ms();
    return store_node_disown(scheduler->db, peer->id, scheduler->epoch, err);
}

static int refuse_waiting(struct scheduler *scheduler, const struct peer *peer, struct error *err)
{
    struct error why;
    error_format(&why, ERR_UNAVAILABLE, "the sandbox is unreachable: its node does not answer");
    return store_node_refuse_waiting(scheduler->db, peer->id, REFUSE_MS, &why, err);
}

static int lose_sandboxes(struct scheduler *scheduler, const struct peer *peer, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct casualty *lost;
    size_t count;
    if (store_node_lose(scheduler->db, peer->id, scheduler->settings.node_grace_ms, LOSSES_PER_STEP,
                        &arena, &lost, &count, err) < 0)
        return -1;

    const char *detail = peer->is_removed ? "its node was removed" : "its node stopped answering";
    for (size_t i = 0; i < count; i++) {
        log_error("sandbox %s on node %s is lost: %s", lost[i].sandbox_id, peer->id, detail);
        if (dispatch_declare_ended(scheduler, lost[i].sandbox_id,
                                   lost[i].was_killed ? "killed" : "lost", detail, err) < 0)
            return -1;
    }
    return 0;
}

static int follow_silence(struct scheduler *scheduler, struct peer *peer, struct error *err)
{
    int64_t grace_ms = scheduler->settings.node_grace_ms;
    int64_t silent_ms = peer->is_removed ? INT64_MAX : clock_steady_ms() - peer->silent_ms;
    bool may_be_lost = peer->is_removed || (grace_ms && silent_ms >= MIN(grace_ms, WITNESS_MS));
    if ((may_be_lost || silent_ms >= DISOWN_MS) && disown(scheduler, peer, err) < 0)
        return -1;
    if (silent_ms >= REFUSE_MS && refuse_waiting(scheduler, peer, err) < 0)
        return -1;
    return may_be_lost ? lose_sandboxes(scheduler, peer, err) : 0;
}

int silence_step(struct scheduler *scheduler, struct error *err)
{
    size_t nodes = 0, long_silent = 0;
    for (struct peer *peer = scheduler->peers; peer; peer = peer->hh.next) {
        if (!peer->is_listed)
            continue;
        if ((peer->is_removed || peer->silent_ms) && follow_silence(scheduler, peer, err) < 0)
            return -1;
        nodes += !peer->is_removed;
        long_silent +=
            !peer->is_removed && peer->silent_ms && clock_steady_ms() - peer->silent_ms > RESIGN_MS;
    }
    if (nodes && long_silent == nodes)
        return error_set(err, ERR_CANCELLED, "no node answers, so another scheduler may try");
    return 0;
}
