/* The tasks that leave a sandbox running. */
#include "agent/figures.h"
#include "agent/tasks.h"
#include "agent/timers.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "build/startup.h"
#include "net/network.h"
#include "relay/guest_call.h"

/* NULL if the pool has none that would do. */
static struct instance *take_warm(struct agent *agent, const struct instance_spec *spec)
{
    struct instance *instance = *spec->gpu_ids ? NULL : pool_take(agent->pool, spec);
    bool has_lists = spec->egress.allow_count || spec->egress.deny_count;
    if (instance && has_lists &&
        network_set_egress(agent->network, instance_id(instance), &spec->egress,
                           &(struct error){ 0 }) < 0)
        instance_destroy(TAKE(instance));
    return instance;
}

/* Starts a machine for the draft, and makes its guest fit for clients. */
static struct instance *launch(struct task *task, const char *artifact_id, bool drop_memory,
                               struct error *err)
{
    struct agent *agent = task->sandbox->agent;
    auto_artifact struct artifact *source =
        artifact_load(agent->folder->artifacts, artifact_id, err);
    if (!source)
        return NULL;

    const struct instance_spec spec = {
        .artifact_id = artifact_id,
        .runtime = task->draft.runtime,
        .resources = task->draft.resources,
        .drop_memory = drop_memory,
        .gpu_ids = task->draft.gpu_ids,
        .lineage = task->draft.transit_from,
        .egress = EGRESS_POLICY_OF(task->draft.egress),
    };
    struct instance *instance = source->is_saved ? NULL : take_warm(agent, &spec);
    if (instance) {
        task->draft.was_warm = true;
        return instance;
    }

    instance = instance_start(agent->host, &spec, task->cancel_fd, err);
    /* The pool holds promises of disk too. */
    if (!instance && err->code == ERR_UNAVAILABLE && pool_shed(agent->pool))
        instance = instance_start(agent->host, &spec, task->cancel_fd, err);
    if (instance && guest_prepare(instance, !source->is_saved, task->cancel_fd, err) < 0) {
        instance_destroy(instance);
        return NULL;
    }
    return instance;
}

static void describe_running(struct record *record, const struct instance *instance)
{
    record_enter(record, CONTROL__STATE__RUNNING);
    record->resources = *instance_resources(instance);
    text_copy(record->runtime, sizeof record->runtime, instance_runtime(instance)->name);
    text_copy(record->instance_id, sizeof record->instance_id, instance_id(instance));
}

/*
 * Gives the sandbox a new machine in place of its old one or its pause image. The commit is the
 * turning point: a crash before it leaves the new machine to the sweep, and one after it the old.
 */
static int switch_to(struct task *task, struct instance *instance, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    const struct record before = sandbox->record;
    describe_running(&task->draft, instance);
    if (task_commit(task, err) < 0) {
        instance_destroy(instance);
        return -1;
    }
    struct instance *old = sandbox_swap_instance(sandbox, instance);
    route_open(sandbox->route, instance);
    instance_destroy(old);
    discard_image(sandbox->agent, before.image_id);
    return 0;
}

/* Undoes route_hold after a failure. */
static void release_route(struct sandbox *sandbox)
{
    if (sandbox->record.state == CONTROL__STATE__RUNNING)
        route_open(sandbox->route, sandbox->instance);
    else
        route_close(sandbox->route, record_refusal(&sandbox->record));
}

/* ---- Start ---- */

/* Whether another node, or this one later, might do better. */
static bool is_refusal(const struct error *err)
{
    return err->code == ERR_UNAVAILABLE || err->code == ERR_NOT_FOUND || err->code == ERR_INVALID ||
           err->code == ERR_UNSUPPORTED || err->code == ERR_NO_SPACE;
}

static int draft_start(struct record *draft, const Control__Start *start, struct error *err)
{
    draft->resources = resources_of_message(start->resources);
    draft->egress = start->egress;
    if (!draft->resources.cpu_count || !draft->resources.memory_mib || !draft->resources.disk_mib)
        return error_set(err, ERR_INVALID, "a sandbox needs CPUs, memory and a disk");
    if (!text_copy(draft->runtime, sizeof draft->runtime, start->runtime))
        return error_set(err, ERR_INVALID, "there is no runtime '%s'", start->runtime);
    return timers_begin(draft, start, clock_unix_ms(), err);
}

/* The scheduler has chosen them, but does not count a copy that is quarantined or still ending. */
static int claim_gpus(struct task *task, const char *ids, struct error *err)
{
    struct sandbox *own = task->sandbox;
    if (!*ids)
        return 0;
    if (!text_copy(task->draft.gpu_ids, sizeof task->draft.gpu_ids, ids))
        return error_set(err, ERR_INVALID, "a sandbox can have %d GPUs", MAX_SANDBOX_GPUS);

    WITH_LOCK(&own->agent->lock);
    for (const struct sandbox *other = own->agent->sandboxes; other; other = other->hh.next) {
        bool holds = other->record.state != CONTROL__STATE__ENDED || other->lane;
        if (other != own && holds && gpu_ids_overlap(ids, other->record.gpu_ids))
            return error_set(err, ERR_UNAVAILABLE, "a GPU is still held by another sandbox");
    }
    text_copy(own->record.gpu_ids, sizeof own->record.gpu_ids, ids);
    return 0;
}

static int start(struct task *task, struct error *err)
{
    const Control__Start *order = task->order->operation->start;
    struct record *draft = &task->draft;
    if (draft->state != CONTROL__STATE__STARTING)
        return error_set(err, ERR_EXISTS, "sandbox %s was started before", draft->id);
    if (draft_start(draft, order, err) < 0 || claim_gpus(task, order->gpu_ids, err) < 0)
        return -1;

    struct instance *instance = launch(task, order->artifact_id, false, err);
    if (instance && startup_replay(instance, order->startup, task->cancel_fd, err) < 0)
        instance_destroy(TAKE(instance));
    if (instance) {
        /* Once more, because the time that starting took is not the sandbox's. */
        timers_begin(draft, order, clock_unix_ms(), err);
        if (switch_to(task, instance, err) == 0) {
            figures_note_start(draft);
            return 0;
        }
    }
    if (is_refusal(err) || task_is_cancelled(task))
        return -1;

    record_end(draft, "failed", err->message);
    draft->outcome = *err;
    task_commit_fact(task);
    task_bury(task);
    return -1;
}

const struct task_kind task_start = { "start", LANE_START, .run = start };

/* ---- Timers ---- */

static int retime(struct task *task, struct error *err)
{
    if (timers_change(&task->draft, task->order->operation->retime, clock_unix_ms(), err) < 0)
        return -1;
    return task_commit(task, err);
}

const struct task_kind task_retime = { "retime", LANE_PROMPT, .defers_timers = true,
                                       .run = retime };

/* ---- Resume ---- */

static int thaw(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    struct error ignored;
    if (instance_thaw(sandbox->instance, err) < 0)
        return -1;
    if (guest_set_clock(sandbox->instance, task->cancel_fd, &ignored) < 0)
        log_warn("set the clock of %s: %s", sandbox->record.id, ignored.message);

    describe_running(&task->draft, sandbox->instance);
    timers_restart(&task->draft, task->order->operation->resume->timeout_s, clock_unix_ms());
    if (task_commit(task, err) < 0) {
        instance_freeze(sandbox->instance, &ignored);
        return -1;
    }
    route_open(sandbox->route, sandbox->instance);
    return 0;
}

/* The order is not applied until the new boot is, so this step is recorded without its id. */
static int drop_frozen_memory(struct task *task, struct error *err)
{
    uint64_t operation_id = task->draft.operation_id;
    task->draft = task->sandbox->record;
    if (pause_to_image(task, false, err) < 0)
        return -1;
    route_hold(task->sandbox->route);
    task->draft.operation_id = operation_id;
    task->draft.outcome = (struct error){ 0 };
    return 0;
}

static int restore(struct task *task, struct error *err)
{
    const Control__Resume *order = task->order->operation->resume;
    struct record *draft = &task->draft;
    struct instance *instance = launch(task, draft->image_id, order->reboot, err);
    if (instance) {
        timers_restart(draft, order->timeout_s, clock_unix_ms());
        return switch_to(task, instance, err);
    }
    if (err->code == ERR_UNAVAILABLE || task_is_cancelled(task))
        return -1;

    /* ERR_NOT_FOUND would read as if the sandbox were gone, but it stays, with all its data. */
    error_format(err, err->code == ERR_NOT_FOUND ? ERR_CONFLICT : err->code,
                 "the sandbox cannot be restored: %s", err->message);
    text_copy(draft->detail, sizeof draft->detail, err->message);
    draft->outcome = *err;
    task_commit_fact(task);
    journal_add_notice(task->sandbox->agent->folder->journal, draft->id, "error", "resume_failed",
                       err->message);
    return -1;
}

static int wake(struct task *task, struct error *err)
{
    if (task->draft.frozen && !task->order->operation->resume->reboot)
        return thaw(task, err);
    if (task->draft.frozen && drop_frozen_memory(task, err) < 0)
        return -1;
    return restore(task, err);
}

static int resume(struct task *task, struct error *err)
{
    if (task->draft.state == CONTROL__STATE__RUNNING) {
        timers_extend(&task->draft, task->order->operation->resume->timeout_s, clock_unix_ms());
        return task_commit(task, err);
    }
    route_hold(task->sandbox->route);
    if (wake(task, err) < 0) {
        release_route(task->sandbox);
        return -1;
    }
    return 0;
}

const struct task_kind task_resume = { "resume", LANE_START, .defers_timers = true, .run = resume };
const struct task_kind task_extend = { "extend", LANE_PROMPT, .defers_timers = true,
                                       .run = resume };

/* ---- Landing ---- */

int task_land(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    struct record *draft = &task->draft;
    route_hold(sandbox->route);
    struct instance *instance = launch(task, draft->image_id, false, err);
    if (instance && switch_to(task, instance, err) == 0)
        return 0;

    bool may_pass = instance || err->code == ERR_UNAVAILABLE || task_is_cancelled(task);
    if (!may_pass) {
        error_format_wrap(err, "it was saved for a move, and cannot be restored");
        draft->transit_from[0] = '\0';
        draft->changed_ms = clock_unix_ms();
        text_copy(draft->detail, sizeof draft->detail, err->message);
        task_commit_fact(task);
        journal_add_notice(sandbox->agent->folder->journal, draft->id, "error", "resume_failed",
                           err->message);
    }
    release_route(sandbox);
    return may_pass ? -1 : 0;
}

/* ---- Rollback ---- */

/* Saved memory brings its own size, and the control plane has counted the sandbox's. */
static int check_size(struct task *task, const char *artifact_id, struct error *err)
{
    auto_artifact struct artifact *snapshot =
        artifact_load(task->sandbox->agent->folder->artifacts, artifact_id, err);
    if (!snapshot)
        return -1;
    const struct resources *saved = &snapshot->resources, *own = &task->draft.resources;
    if (snapshot->has_memory && snapshot->is_saved &&
        (saved->cpu_count != own->cpu_count || saved->memory_mib != own->memory_mib ||
         saved->disk_mib != own->disk_mib))
        return error_set(err, ERR_INVALID, "the snapshot is of a sandbox of another size");
    return 0;
}

static int rollback(struct task *task, struct error *err)
{
    const char *artifact_id = task->order->operation->rollback->artifact_id;
    if (check_size(task, artifact_id, err) < 0)
        return -1;

    route_hold(task->sandbox->route);
    struct instance *instance = launch(task, artifact_id, false, err);
    if (instance && task->draft.state == CONTROL__STATE__PAUSED)
        timers_restart(&task->draft, 0, clock_unix_ms());
    if (!instance || switch_to(task, instance, err) < 0) {
        release_route(task->sandbox);
        return -1;
    }
    return 0;
}

const struct task_kind task_rollback = { "rollback", LANE_START, .defers_timers = true,
                                         .run = rollback };
