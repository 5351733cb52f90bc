#include "liveness.h"

#include "base/clock.h"
#include "base/log.h"
#include "builds.h"
#include "dispatch.h"
#include "fleet.h"
#include "silence.h"
#include "store/artifacts.h"
#include "store/events.h"
#include "store/gpus.h"
#include "store/nodes.h"
#include "store/observed.h"
#include "store/stored.h"
#include "store/strays.h"
#include "strays.h"

#define ROLL_CALL_MS 1000
#define POLL_WAIT_MS 3000
#define ANSWER_MS 5000 /* on top of any wait that was asked for */
#define RETRY_MS 200

static int fall_silent(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    struct peer *peer = call->peer;
    struct error why = call->failure;
    if (call->reply && fault_check(call->reply->fault, &why) == 0)
        error_format(&why, ERR_INTERNAL, "its reply was empty");
    if (!call->reply && why.code == ERR_UNAVAILABLE)
        line_explain(&peer->line, &why);
    if (!peer->silence_reported && !peer->is_removed)
        log_warn("node %s is out of reach: %s", peer->id, why.message);
    peer->silence_reported = true;

    peer->silent_ms = peer->silent_ms ? peer->silent_ms : clock_steady_ms();
    /* TCP would try a connection that has died unseen for minutes, and ever more rarely. */
    if (!call->reply && clock_steady_ms() - call->sent_ms >= ANSWER_MS)
        line_redial(&peer->line);

    peer_forget_conversation(peer);
    peer->conversation.not_before = call->sent_ms + RETRY_MS;
    bool is_foreign = call->reply && why.code == ERR_FORBIDDEN && call->reply->is_foreign;
    return store_node_silent(scheduler->db, peer->id, why.message, is_foreign, err);
}

/* What the node neither had at the greeting nor reported as ended before it, it has lost. */
static int write_off_missing(struct scheduler *scheduler, struct peer *peer, struct error *err)
{
    struct conversation *talk = &peer->conversation;
    const char **missing;
    size_t count;
    if (store_sandboxes_missing(scheduler->db, peer->id, talk->present, talk->present_count,
                                clock_steady_ms() - talk->greeted_ms, &talk->arena, &missing,
                                &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (dispatch_declare_lost(scheduler, missing[i], err) < 0)
            return -1;
    }
    return 0;
}

static int record_heartbeat(struct scheduler *scheduler, struct peer *peer, struct error *err)
{
    struct conversation *talk = &peer->conversation;
    talk->waiting = false;
    peer->silent_ms = 0;
    if (talk->present && peer->cursor >= talk->journal_end) {
        if (write_off_missing(scheduler, peer, err) < 0)
            return -1;
        arena_release(&talk->arena);
        talk->present = NULL;
        if (!talk->ready)
            log_info("node %s is ready", peer->id);
        talk->ready = true;
        peer->silence_reported = false;
    }
    return store_node_seen(scheduler->db, peer->id, peer->cursor,
                           talk->ready ? scheduler->epoch : 0, err);
}

static int conclude_hello(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    const Control__Inventory *inventory = call->reply ? call->reply->inventory : NULL;
    if (!inventory)
        return fall_silent(scheduler, call, err);

    struct peer *peer = call->peer;
    struct conversation *talk = &peer->conversation;
    talk->greeted = true;
    talk->greeted_ms = call->sent_ms;
    talk->journal_end = inventory->journal_end;
    talk->present_count = inventory->n_sandboxes;
    talk->present = ARENA_NEW(&talk->arena, const char *, inventory->n_sandboxes);
    /* A journal that ends before our cursor is a new one: the node's folder was replaced. */
    if (inventory->journal_end < peer->cursor)
        peer->cursor = 0;

    for (size_t i = 0; i < inventory->n_sandboxes; i++)
        talk->present[i] = arena_strdup(&talk->arena, inventory->sandboxes[i]->sandbox_id);
    if (strays_reconcile(scheduler, peer, inventory, err) < 0)
        return -1;
    if (store_node_describe(scheduler->db, peer->id, inventory, err) < 0 ||
        store_gpus_sync(scheduler->db, peer->id, inventory, err) < 0 ||
        store_stored_want_images(scheduler->db, peer->id, NULL, err) < 0 ||
        store_images_sync(scheduler->db, scheduler->settings.region, peer->id, inventory, err) < 0)
        return -1;
    return record_heartbeat(scheduler, peer, err);
}

static int apply_entry(struct scheduler *scheduler, struct peer *peer, const Control__Entry *entry,
                       struct error *err)
{
    struct store *db = scheduler->db;
    const char *node_id = peer->id;
    if (entry->event_case == CONTROL__ENTRY__EVENT_BUILD)
        return builds_apply_report(scheduler, peer, entry->time_ms, entry->build, err);
    if (entry->event_case == CONTROL__ENTRY__EVENT_STATUS) {
        if (store_stray_observe(db, node_id, entry->status, err) < 0)
            return -1;
        return store_sandbox_observe(db, node_id, entry->status, err);
    }
    if (entry->event_case != CONTROL__ENTRY__EVENT_NOTICE)
        return 0;
    const Control__Notice *notice = entry->notice;
    struct sandbox_event event = { entry->time_ms, notice->level, notice->kind, notice->message };
    return store_notice_add(db, notice->sandbox_id, node_id, &event, err);
}

static int conclude_poll(struct scheduler *scheduler, struct rpc_call *call, struct error *err)
{
    const Control__Journal *journal = call->reply ? call->reply->journal : NULL;
    if (!journal)
        return fall_silent(scheduler, call, err);

    struct peer *peer = call->peer;
    for (size_t i = 0; i < journal->n_entries; i++) {
        if (apply_entry(scheduler, peer, journal->entries[i], err) < 0)
            return -1;
        peer->cursor = journal->entries[i]->number;
    }
    /* If the database was restored from a backup, the entries that it lacks are long dropped. */
    if (journal->n_entries == 0)
        peer->cursor = MAX(peer->cursor, peer->conversation.journal_end);
    if (journal->inventory_changed)
        peer->conversation.greeted = false;
    return record_heartbeat(scheduler, peer, err);
}

static void send_hello(struct scheduler *scheduler, struct peer *peer)
{
    struct rpc_call *call = peer_call(scheduler, peer, ANSWER_MS, conclude_hello);
    struct bytes key = scheduler->cluster.ticket_key;
    Control__Hello *hello = MESSAGE_NEW(&call->arena, control__hello);
    hello->ticket_key = (ProtobufCBinaryData){ key.len, (uint8_t *)key.data };
    hello->cursor = peer->cursor;
    call->request.call_case = CONTROL__REQUEST__CALL_HELLO;
    call->request.hello = hello;
}

static void send_poll(struct scheduler *scheduler, struct peer *peer)
{
    int64_t wait_ms = peer->conversation.ready ? POLL_WAIT_MS : 0;
    struct rpc_call *call = peer_call(scheduler, peer, wait_ms + ANSWER_MS, conclude_poll);
    Control__Poll *poll = MESSAGE_NEW(&call->arena, control__poll);
    poll->cursor = peer->cursor;
    poll->wait_ms = wait_ms;
    call->request.call_case = CONTROL__REQUEST__CALL_POLL;
    call->request.poll = poll;
}

int liveness_step(struct scheduler *scheduler, struct error *err)
{
    if (deadline_left_ms(scheduler->next_roll_call) == 0) {
        if (fleet_roll_call(scheduler, err) < 0 || silence_step(scheduler, err) < 0 ||
            strays_step(scheduler, err) < 0)
            return -1;
        scheduler->next_roll_call = deadline_in(ROLL_CALL_MS);
    }

    for (struct peer *peer = scheduler->peers; peer; peer = peer->hh.next) {
        struct conversation *talk = &peer->conversation;
        if (talk->waiting || peer->is_removed)
            continue;
        int delay_ms = deadline_left_ms(talk->not_before);
        talk->waiting = delay_ms == 0;
        if (delay_ms > 0)
            scheduler_wake_in(scheduler, delay_ms);
        else if (talk->greeted)
            send_poll(scheduler, peer);
        else
            send_hello(scheduler, peer);
    }
    return 0;
}
