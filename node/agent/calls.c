#include "agent/calls.h"

#include <inttypes.h>

#include "agent/figures.h"
#include "agent/inventory.h"
#include "agent/survey.h"
#include "agent/tasks.h"
#include "agent/transfers.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "build/builder.h"
#include "disk/mount.h"

#define MAX_POLL_WAIT_MS 60000

/* A call that is answered by a worker, and concerns no one sandbox. */
struct errand {
    struct job job;
    struct agent *agent;
    struct call *call;
    uint64_t turn;
};

static void send_on_errand(struct agent *agent, struct call *call, enum lane lane,
                           void (*run)(struct job *), uint64_t turn)
{
    struct errand *errand = ARENA_NEW(&call->arena, struct errand, 1);
    *errand = (struct errand){ { run }, agent, call, turn };
    workers_submit(agent->lanes[lane], &errand->job);
}

static int handle_hello(struct agent *agent, struct call *call, struct error *err)
{
    struct journal *journal = agent->folder->journal;
    uint64_t cursor = call->request->hello->cursor;
    if (cursor < journal_committed(journal))
        log_warn("the database has lost journal entries after %" PRIu64
                 ", as if restored from a backup; no sandbox is ended for that",
                 cursor);
    journal_catch_up(journal, cursor);
    relay_set_ticket_key(agent->relay, agent->identity.ticket_key);

    call->reply.inventory = inventory_take(agent, &call->arena, err);
    if (!call->reply.inventory)
        return -1;
    call_answer(call, NULL);
    return 0;
}

static void run_poll(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    struct call *call = errand->call;
    const Control__Poll *poll = call->request->poll;
    int64_t wait_ms =
        inventory_has_changed(errand->agent) ? 0 : MIN(poll->wait_ms, MAX_POLL_WAIT_MS);
    call->reply.journal = journal_poll(errand->agent->folder->journal, errand->turn, poll->cursor,
                                       deadline_in(wait_ms), &call->arena);
    call->reply.journal->inventory_changed = inventory_has_changed(errand->agent);
    call_answer(call, NULL);
}

static int handle_poll(struct agent *agent, struct call *call, UNUSED struct error *err)
{
    transfers_tidy(agent->transfers);
    send_on_errand(agent, call, LANE_POLL, run_poll, journal_take_turn(agent->folder->journal));
    return 0;
}

static void run_discard(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    const char *id = errand->call->request->discard->artifact_id;
    struct error err;
    const struct node_folder *folder = errand->agent->folder;
    bool failed = artifact_discard(folder->artifacts, id, &err) < 0 ||
                  mount_forget_root(folder->path, id, &err) < 0;
    call_answer(errand->call, failed ? &err : NULL);
}

static int handle_discard(struct agent *agent, struct call *call, struct error *err)
{
    const char *id = call->request->discard->artifact_id;
    if (text_after(id, PAUSE_IMAGE_PREFIX))
        return error_set(err, ERR_INVALID, "%s is a paused sandbox, not a snapshot", id);
    send_on_errand(agent, call, LANE_RELEASE, run_discard, 0);
    return 0;
}

/* ---- Builds ---- */

static bool has_tombstone(struct agent *agent, const char *sandbox_id)
{
    WITH_LOCK(&agent->lock);
    return sandbox_find(agent, sandbox_id);
}

static void run_accept(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    struct agent *agent = errand->agent;
    struct call *call = errand->call;
    const Control__Order *order = call->request->order;
    struct error err;
    log_set_request(call->request->request_id);
    bool failed = builder_accept(agent->builder, order, &err) < 0;
    log_info("build in %s: %s", order->sandbox_id, failed ? err.message : "accepted");
    log_set_request(NULL);
    if (failed) {
        call_answer(call, &err);
        return;
    }
    /* Its kill may have overtaken it. */
    if (has_tombstone(agent, order->sandbox_id))
        builder_cancel(agent->builder, order->sandbox_id);
    call->reply.status = builder_status(order, &call->arena);
    call_answer(call, NULL);
}

static int handle_supply(struct agent *agent, struct call *call, UNUSED struct error *err)
{
    builder_supply(agent->builder, call->request->supply);
    call_answer(call, NULL);
    return 0;
}

/* ---- Orders ---- */

static const struct task_kind *const order_kinds[] = {
    [CONTROL__OPERATION__KIND_START] = &task_start,
    [CONTROL__OPERATION__KIND_KILL] = &task_end,
    [CONTROL__OPERATION__KIND_RETIME] = &task_retime,
    [CONTROL__OPERATION__KIND_PAUSE] = &task_pause,
    [CONTROL__OPERATION__KIND_RESUME] = &task_resume,
    [CONTROL__OPERATION__KIND_SNAPSHOT] = &task_snapshot,
    [CONTROL__OPERATION__KIND_ROLLBACK] = &task_rollback,
    [CONTROL__OPERATION__KIND_EGRESS] = &task_egress,
    [CONTROL__OPERATION__KIND_KEEP] = &task_keep,
    [CONTROL__OPERATION__KIND_SURVEY] = &task_survey,
    [CONTROL__OPERATION__KIND_DEPART] = &task_depart,
};

/* A Start, a Kill or an arrival also applies to a sandbox that is new here, or back in a later
 * generation. */
static struct sandbox *find_or_add(struct agent *agent, const Control__Order *order)
{
    struct record record = { .generation = order->generation, .changed_ms = clock_unix_ms() };
    text_copy(record.id, sizeof record.id, order->sandbox_id);
    struct sandbox *sandbox = sandbox_find(agent, record.id);
    if (!sandbox)
        return sandbox_add(agent, &record);

    if (sandbox->is_doomed && !sandbox->lane && sandbox->record.generation < order->generation) {
        record.revision = sandbox->record.revision;
        sandbox_revive(sandbox, &record);
    }
    return sandbox;
}

static int queue_order(struct agent *agent, struct call *call, const struct task_kind *kind,
                       struct error *err)
{
    const Control__Order *order = call->request->order;
    WITH_LOCK(&agent->lock);
    if (kind == &task_end) {
        const Control__Kill *kill = order->operation->kill;
        struct sandbox *target = find_or_add(agent, order);
        if (kill->spares_later && target->record.generation > order->generation) {
            call_answer(call, NULL);
            return 0;
        }
        builder_cancel(agent->builder, order->sandbox_id);
        sandbox_doom(target, *kill->reason ? kill->reason : "killed", call);
        return 0;
    }

    struct sandbox *sandbox = kind == &task_start || order->arrival
                                  ? find_or_add(agent, order)
                                  : sandbox_find(agent, order->sandbox_id);
    if (!sandbox)
        return error_set(err, ERR_GONE, "sandbox %s was not found", order->sandbox_id);
    if (kind == &task_resume && sandbox->record.state == CONTROL__STATE__RUNNING && !sandbox->lane)
        kind = &task_extend;
    sandbox_enqueue(sandbox, (struct task){ .kind = kind, .call = call, .order = order });
    return 0;
}

static int handle_order(struct agent *agent, struct call *call, struct error *err)
{
    const Control__Order *order = call->request->order;
    size_t index = order->operation ? order->operation->kind_case : 0;
    const struct task_kind *kind = index < ARRAY_LEN(order_kinds) ? order_kinds[index] : NULL;
    if (!kind)
        return error_set(err, ERR_UNSUPPORTED, "the node does not know this operation");
    if (!id_is_valid(order->sandbox_id))
        return error_set(err, ERR_INVALID, "sandbox_id must be 1 to 63 of a-z and 0-9");
    if (order->operation_id == 0 && kind != &task_end)
        return error_set(err, ERR_INVALID, "operation_id must not be 0");
    if (kind == &task_start && order->operation->start->recipe) {
        send_on_errand(agent, call, LANE_PROMPT, run_accept, 0);
        return 0;
    }
    if (kind != &task_end && builder_has(agent->builder, order->sandbox_id))
        return error_set(err, ERR_CONFLICT,
                         "sandbox %s is a template's build, and can only be killed",
                         order->sandbox_id);
    return queue_order(agent, call, kind, err);
}

/* ---- Dispatch ---- */

/* One that returns 0 has seen to the answer. */
static int (*const handlers[])(struct agent *, struct call *, struct error *) = {
    [CONTROL__REQUEST__CALL_HELLO] = handle_hello,
    [CONTROL__REQUEST__CALL_POLL] = handle_poll,
    [CONTROL__REQUEST__CALL_ORDER] = handle_order,
    [CONTROL__REQUEST__CALL_DISCARD] = handle_discard,
    [CONTROL__REQUEST__CALL_TRANSFER] = transfers_handle,
    [CONTROL__REQUEST__CALL_SUPPLY] = handle_supply,
};

static int dispatch(struct agent *agent, struct call *call, struct error *err)
{
    size_t index = call->request->call_case;
    if (index >= ARRAY_LEN(handlers) || !handlers[index])
        return error_set(err, ERR_UNSUPPORTED, "the node does not know this call");
    if (identity_admit(agent->folder->dir, &agent->identity, call->request, err) < 0) {
        const char *own = agent->identity.cluster_id;
        call->reply.is_foreign = *own && !text_equal(own, call->request->cluster_id);
        return -1;
    }
    figures_note_scheduler();
    depot_set_folder(agent->depot, call->request->cluster_id, call->request->region);
    return handlers[index](agent, call, err);
}

void calls_handle(void *agent, struct call *call)
{
    struct error err;
    log_set_request(call->request->request_id);
    if (dispatch(agent, call, &err) < 0) {
        log_warn("refused a request: %s", err.message);
        call_answer(call, &err);
    }
    log_set_request(NULL);
}
