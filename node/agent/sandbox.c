#include "agent/sandbox.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "agent/arrival.h"
#include "agent/egress.h"
#include "agent/figures.h"
#include "agent/reaper.h"
#include "agent/tasks.h"
#include "base/fd.h"
#include "base/log_fields.h"
#include "base/text.h"
#include "base/thread.h"
#include "metrics/metric.h"

static void run_next_task(struct job *job);

struct sandbox *sandbox_find(struct agent *agent, const char *id)
{
    struct sandbox *sandbox;
    HASH_FIND_STR(agent->sandboxes, id, sandbox);
    return sandbox;
}

void sandbox_revive(struct sandbox *sandbox, const struct record *record)
{
    arena_release(&sandbox->egress_arena);
    *sandbox = (struct sandbox){
        .agent = sandbox->agent,
        .record = *record,
        .job.run = run_next_task,
        .is_doomed = record->state == CONTROL__STATE__ENDED,
        .touched_ms = clock_unix_ms(),
        .hh = sandbox->hh,
    };
    sandbox_keep_egress(sandbox);
    if (!sandbox->is_doomed)
        sandbox->route = route_new(sandbox->agent->relay, record->id, record->generation);
}

struct sandbox *sandbox_add(struct agent *agent, const struct record *record)
{
    struct sandbox *sandbox = xcalloc(1, sizeof *sandbox);
    sandbox->agent = agent;
    sandbox_revive(sandbox, record);
    HASH_ADD_STR(agent->sandboxes, record.id, sandbox);
    return sandbox;
}

void sandbox_free(struct sandbox *sandbox)
{
    HASH_DEL(sandbox->agent->sandboxes, sandbox);
    struct task *task, *next;
    DL_FOREACH_SAFE (sandbox->waiting, task, next)
        free(task);
    route_free(sandbox->route);
    if (sandbox->instance)
        reaper_unwatch(sandbox->agent->reaper, sandbox->instance);
    instance_close(sandbox->instance);
    instance_close(sandbox->spent_instance);
    arena_release(&sandbox->egress_arena);
    free(sandbox);
}

struct instance *sandbox_swap_instance(struct sandbox *sandbox, struct instance *instance)
{
    struct reaper *reaper = sandbox->agent->reaper;
    WITH_LOCK(&sandbox->agent->lock);
    struct instance *old = sandbox->instance;
    if (old)
        reaper_unwatch(reaper, old);
    sandbox->instance = instance;
    if (instance)
        reaper_watch(reaper, sandbox);
    return old;
}

/* ---- The queue ---- */

static void schedule(struct sandbox *sandbox)
{
    const struct task *task = sandbox->waiting;
    if (sandbox->lane || !task)
        return;
    bool is_futile = sandbox->is_doomed && !task->kind->runs_when_ended;
    enum lane lane = is_futile                   ? LANE_PROMPT
                     : task_awaits_arrival(task) ? LANE_ARRIVE
                                                 : task->kind->lane;
    sandbox->lane = sandbox->agent->lanes[lane];
    workers_submit(sandbox->lane, &sandbox->job);
}

static struct task *task_new(struct sandbox *sandbox, struct task model)
{
    struct task *task = xmemdup(&model, sizeof model);
    task->sandbox = sandbox;
    return task;
}

void sandbox_enqueue(struct sandbox *sandbox, struct task task)
{
    struct task *copy = task_new(sandbox, task);
    DL_APPEND(sandbox->waiting, copy);
    schedule(sandbox);
}

void sandbox_cancel(struct sandbox *sandbox)
{
    if (!sandbox->current)
        return;
    sandbox->current->is_cancelled = true;
    eventfd_write(sandbox->current->cancel_fd, 1);
}

void sandbox_doom(struct sandbox *sandbox, const char *reason, struct call *kill)
{
    struct task release = { .kind = &task_release, .call = kill };
    if (sandbox->is_doomed) {
        sandbox_enqueue(sandbox, release);
        return;
    }
    sandbox->is_doomed = true;
    if (sandbox->route)
        route_close(sandbox->route, ERR_GONE);
    sandbox_cancel(sandbox);
    /* Freezing and thawing cannot be cancelled, and wait long for a machine that hangs. */
    if (sandbox->current && sandbox->instance)
        instance_abort(sandbox->instance);

    struct task *second = task_new(sandbox, release);
    struct task *first = task_new(sandbox, (struct task){ &task_end, .is_kill = kill != NULL });
    text_copy(first->reason, sizeof first->reason, reason);
    DL_PREPEND(sandbox->waiting, second);
    DL_PREPEND(sandbox->waiting, first);

    if (sandbox->lane && workers_withdraw(sandbox->lane, &sandbox->job))
        sandbox->lane = NULL;
    schedule(sandbox);
}

/* ---- Committing ---- */

static void publish(struct task *task)
{
    WITH_LOCK(&task->sandbox->agent->lock);
    struct sandbox *sandbox = task->sandbox;
    bool has_new_egress = task->draft.egress != sandbox->record.egress;
    sandbox->record = task->draft;
    if (has_new_egress)
        sandbox_keep_egress(sandbox);
    task->draft.egress = sandbox->record.egress;
}

int task_commit(struct task *task, struct error *err)
{
    struct node_folder *folder = task->sandbox->agent->folder;
    record_revise(&task->draft);
    task->draft.is_unreported = !task->order;
    if (record_write(folder->records, &task->draft, err) < 0)
        return -1;
    if (!task->order)
        node_folder_report(folder, &task->draft);
    publish(task);
    return 0;
}

void task_commit_fact(struct task *task)
{
    struct node_folder *folder = task->sandbox->agent->folder;
    struct error err;
    record_revise(&task->draft);
    if (!task->order && !task->is_kill)
        node_folder_report(folder, &task->draft);
    else if (record_write(folder->records, &task->draft, &err) < 0)
        log_error("%s", err.message);
    publish(task);
}

bool task_is_cancelled(struct task *task)
{
    WITH_LOCK(&task->sandbox->agent->lock);
    return task->is_cancelled;
}

/* ---- Running a task ---- */

static int refuse_ended(const struct record *record, struct error *err)
{
    return error_set(err, ERR_GONE, "sandbox %s has ended (%s)", record->id, record->end_reason);
}

static int repeat_outcome(struct task *task, struct error *err)
{
    const struct record *record = &task->sandbox->record;
    if (record->outcome.code)
        return error_set(err, record->outcome.code, "%s", record->outcome.message);
    /* It finds the snapshot made, and describes it again. */
    return task->kind == &task_snapshot ? task->kind->run(task, err) : 0;
}

static int check_order(const struct task *task, struct error *err)
{
    const struct record *record = &task->sandbox->record;
    if (record->state == CONTROL__STATE__ENDED)
        return refuse_ended(record, err);
    if (task->order->generation != record->generation)
        return error_set(err, ERR_CONFLICT, "sandbox %s is here in generation %" PRIu64, record->id,
                         record->generation);
    if (task->order->operation_id < record->operation_id)
        return error_set(err, ERR_CONFLICT, "sandbox %s is past operation %" PRIu64, record->id,
                         task->order->operation_id);
    if (record->state == CONTROL__STATE__STARTING && task->kind != &task_start)
        return error_set(err, ERR_GONE, "sandbox %s was not found", record->id);
    return 0;
}

/* A repeat queues behind the first delivery, and so finds its outcome in the record. */
static int run_order(struct task *task, struct error *err)
{
    const struct record *record = &task->sandbox->record;
    uint64_t id = task->order->operation_id;
    if (id == record->operation_id && task->order->generation == record->generation)
        return repeat_outcome(task, err);
    if (task_take_arrival(task, err) < 0 || check_order(task, err) < 0 ||
        task_make_ready(task, err) < 0)
        return -1;

    task->draft.operation_id = id;
    task->draft.outcome = (struct error){ 0 };
    if (task->kind->run(task, err) == 0)
        return 0;

    /* A refused start is not remembered, and a cancelled order has no outcome yet. */
    if (record->state != CONTROL__STATE__STARTING && !task_is_cancelled(task)) {
        task->draft = *record;
        task->draft.operation_id = id;
        task->draft.outcome = *err;
        task_commit_fact(task);
    }
    return -1;
}

static int run_task(struct task *task, struct error *err)
{
    task->draft = task->sandbox->record;
    if (task->order)
        return run_order(task, err);
    if (task->draft.state == CONTROL__STATE__ENDED && !task->kind->runs_when_ended)
        return 0;
    return task->kind->run(task, err);
}

static struct task *begin_task(struct sandbox *sandbox)
{
    WITH_LOCK(&sandbox->agent->lock);
    if (sandbox->agent->is_stopping)
        return NULL;
    struct task *task = sandbox->waiting;
    DL_DELETE(sandbox->waiting, task);
    /* Without one, a kill only has to wait longer. */
    task->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    task->is_cancelled = false;
    sandbox->current = task;
    return task;
}

/* Returns the call if it is to be answered now. */
static struct call *finish_task(struct task *task, bool has_failed)
{
    struct sandbox *sandbox = task->sandbox;
    struct agent *agent = sandbox->agent;
    WITH_LOCK(&agent->lock);
    sandbox->current = NULL;
    sandbox->lane = NULL;
    fd_release(&task->cancel_fd);

    struct call *call = task->call;
    if (call && !task->kind->is_passive)
        sandbox->touched_ms = clock_unix_ms();
    if (call && has_failed && task->is_cancelled) {
        /* It is answered behind the end that overtook it, or repeated to the next agent. */
        DL_APPEND(sandbox->waiting, task);
        call = NULL;
    } else {
        free(task);
    }

    bool exists = sandbox->record.state != CONTROL__STATE__STARTING;
    if (call && exists)
        call->reply.status = record_status(&sandbox->record, &call->arena);
    if (!exists && !sandbox->waiting) {
        sandbox_free(sandbox);
    } else {
        schedule(sandbox);
        reaper_reconsider(agent->reaper, sandbox);
    }
    return call;
}

/* `failure` is NULL for success. */
static void tally(const struct task *task, const struct error *failure, int64_t duration_us)
{
    const Control__Order *order = task->call ? task->call->request->order : NULL;
    if (order)
        figures_note_order(order->operation, failure, duration_us);
    enum log_level level = order ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG;
    log_with(
        failure ? LOG_LEVEL_WARN : level,
        LOG_FIELDS({ "sandbox_id", task->draft.id }, LOG_NUMBER("duration_ms", duration_us / 1000)),
        "%s %s: %s", task->kind->name, task->draft.id, failure ? failure->message : "done");
}

static void run_next_task(struct job *job)
{
    struct task *task = begin_task(CONTAINER_OF(job, struct sandbox, job));
    if (!task)
        return;
    log_set_request(task->call ? task->call->request->request_id : NULL);

    struct error err;
    int64_t began_us = metric_clock_us();
    int result = run_task(task, &err);
    tally(task, result < 0 ? &err : NULL, metric_clock_us() - began_us);
    log_set_request(NULL);

    struct call *call = finish_task(task, result < 0);
    if (call)
        call_answer(call, result < 0 ? &err : NULL);
}
