#include "scheduler.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/daemon.h"
#include "base/log.h"
#include "base/text.h"
#include "cleanup.h"
#include "collection.h"
#include "dispatch.h"
#include "figures.h"
#include "fleet.h"
#include "liveness.h"
#include "moves.h"
#include "storage.h"
#include "store/operations.h"
#include "store/stored.h"

#define LEASE_MS 3000
#define ROUND_MS 1000 /* renews the lease, and is the backstop for a lost wake-up */
#define ROUND_WORK_MS 500
#define RETRY_MS 250
#define RESIGNED_MS (4 * RETRY_MS) /* lets a standby get there first */

void scheduler_wake_in(struct scheduler *scheduler, int64_t delay_ms)
{
    scheduler->next_round = MIN(scheduler->next_round, deadline_in(delay_ms));
}

bool scheduler_has_time(struct scheduler *scheduler)
{
    if (deadline_left_ms(scheduler->round_ends) > 0)
        return true;
    scheduler_wake_in(scheduler, 0);
    return false;
}

static void end_term(struct scheduler *scheduler)
{
    while (scheduler->outbox) {
        struct rpc_call *call = scheduler->outbox;
        DL_DELETE(scheduler->outbox, call);
        rpc_call_free(call);
    }
    /* Ending the session frees the lease at once. */
    store_free(TAKE(scheduler->db));
    arena_release(&scheduler->term_arena);
    scheduler->epoch = 0;
    figures_note_standing(false, false);
}

static int connect_database(struct scheduler *scheduler, struct error *err)
{
    if (store_connect(scheduler->settings.database_url, &scheduler->db, err) < 0 ||
        store_limit_stalls(scheduler->db, LEASE_MS, err) < 0 ||
        store_migrate(scheduler->db, err) < 0 || store_keep_plans(scheduler->db, err) < 0 ||
        store_cluster_get(scheduler->db, &scheduler->term_arena, &scheduler->cluster, err) < 0)
        return -1;
    return store_listen(scheduler->db, CHANNEL_QUEUED, err);
}

/* Leaves the epoch 0 while another scheduler holds the lease. */
static int begin_term(struct scheduler *scheduler, struct error *err)
{
    const char *region = scheduler->settings.region;
    struct store *db = scheduler->db;
    int held = store_lease_is_held(db, region, err);
    if (held != 0)
        return held < 0 ? -1 : 0;
    if (store_begin(db, err) < 0 || store_lease_take(db, region, LEASE_MS, &scheduler->epoch, err))
        return -1;
    if (scheduler->epoch) {
        if (store_operations_recover(db, region, err) < 0 ||
            store_transfers_recover(db, region, err) < 0)
            return -1;
        log_info("leading region %s in epoch %" PRId64, region, scheduler->epoch);
        figures_note_term();
        scheduler->next_roll_call = 0;
    }
    return store_commit(db, err);
}

static bool is_stale(const struct scheduler *scheduler, const struct rpc_call *call)
{
    return (int64_t)call->request.epoch != scheduler->epoch ||
           (call->request.call_case == CONTROL__REQUEST__CALL_ORDER &&
            call->sent_ms < call->peer->disowned_ms);
}

static int conclude_calls(struct scheduler *scheduler, struct error *err)
{
    scheduler->round_ends = deadline_in(ROUND_WORK_MS);
    for (struct rpc_call *call;
         scheduler_has_time(scheduler) && (call = rpc_next_finished(&scheduler->rpc));) {
        int result = 0;
        if (!is_stale(scheduler, call)) {
            log_set_request(call->request.request_id);
            peer_authenticate(call);
            result = call->conclude(scheduler, call, err);
            log_set_request(NULL);
        }
        rpc_call_free(call);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int renew_lease(struct scheduler *scheduler, struct error *err)
{
    return store_lease_renew(scheduler->db, scheduler->settings.region, scheduler->epoch, LEASE_MS,
                             err);
}

static int play_round(struct scheduler *scheduler, struct error *err)
{
    int64_t grown_long = deadline_in(LEASE_MS / 3);
    if (store_begin(scheduler->db, err) < 0 || renew_lease(scheduler, err) < 0 ||
        conclude_calls(scheduler, err) < 0 || liveness_step(scheduler, err) < 0 ||
        cleanup_step(scheduler, err) < 0 || storage_step(scheduler, err) < 0 ||
        moves_step(scheduler, err) < 0)
        return -1;
    scheduler->round_ends = deadline_in(ROUND_WORK_MS);
    if (dispatch_step(scheduler, err) < 0 || collection_step(scheduler, err) < 0)
        return -1;
    /* A standby that waits for the lease's row must not find it run out. */
    if ((deadline_left_ms(grown_long) == 0 && renew_lease(scheduler, err) < 0) ||
        store_commit(scheduler->db, err) < 0)
        return -1;

    while (scheduler->outbox) {
        struct rpc_call *call = scheduler->outbox;
        DL_DELETE(scheduler->outbox, call);
        rpc_send(&scheduler->rpc, call->peer->line.socket, call);
    }
    return 0;
}

static void note_work(void *context, UNUSED const char *channel, const char *region)
{
    struct scheduler *scheduler = context;
    if (scheduler->epoch && text_equal(region, scheduler->settings.region))
        scheduler_wake_in(scheduler, 0);
}

static int advance(struct scheduler *scheduler, struct error *err)
{
    scheduler->next_round = deadline_in(ROUND_MS);
    if (!scheduler->db && connect_database(scheduler, err) < 0)
        return -1;
    if (!scheduler->epoch && begin_term(scheduler, err) < 0)
        return -1;
    figures_note_standing(true, scheduler->epoch);
    if (!scheduler->epoch) {
        scheduler_wake_in(scheduler, RETRY_MS);
        return 0;
    }

    bool is_beat = deadline_left_ms(scheduler->next_beat) == 0;
    figures_begin_round();
    int result = play_round(scheduler, err);
    figures_end_round();
    if (is_beat)
        scheduler->next_beat = deadline_in(ROUND_MS);
    scheduler->next_round = MIN(scheduler->next_round, scheduler->next_beat);
    return result;
}

/* Returns 1 when it is time for a round, 0 when it is time to stop, or -1. */
static int await_work(struct scheduler *scheduler, int signals, struct error *err)
{
    struct pollfd fds[] = {
        { signals, POLLIN },
        { scheduler->epoch ? scheduler->rpc.finished_fd : -1, POLLIN },
        { scheduler->db ? store_fd(scheduler->db) : -1, POLLIN },
    };
    do {
        if (scheduler->db && store_drain(scheduler->db, note_work, scheduler, err) < 0)
            return -1;
        poll(fds, ARRAY_LEN(fds), deadline_left_ms(scheduler->next_round));
        if (fds[0].revents && daemon_next_signal(signals) != SIGHUP)
            return 0;
    } while (!fds[1].revents && deadline_left_ms(scheduler->next_round) > 0);
    return 1;
}

int scheduler_run(struct scheduler *scheduler, int signals, struct error *err)
{
    if (rpc_init(&scheduler->rpc, err) < 0)
        return -1;

    struct error failure, reported = { 0 };
    for (int work; (work = await_work(scheduler, signals, &failure));) {
        if (work > 0 && advance(scheduler, &failure) == 0) {
            reported.message[0] = '\0';
            continue;
        }
        if (!text_equal(failure.message, reported.message))
            log_warn("standing by: %s", failure.message);
        reported = failure;
        end_term(scheduler);
        scheduler->next_round = deadline_in(failure.code == ERR_CANCELLED ? RESIGNED_MS : RETRY_MS);
    }

    end_term(scheduler);
    rpc_fini(&scheduler->rpc);
    fleet_release(scheduler);
    /* No nng_fini: in 1.5.2 it frees locks that its thread for closed pipes may yet take. */
    return 0;
}
