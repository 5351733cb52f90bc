/* The tasks that pause a sandbox or copy it. */
#include <stdio.h>

#include "agent/inventory.h"
#include "agent/survey.h"
#include "agent/tasks.h"
#include "agent/timers.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "relay/guest_call.h"

#define NEEDED_SYNC_TIMEOUT_MS 30000
#define SPARE_SYNC_TIMEOUT_MS 3000

void pause_image_name(char out[ARTIFACT_ID_SIZE])
{
    snprintf(out, ARTIFACT_ID_SIZE, PAUSE_IMAGE_PREFIX "%s", id_new().text);
}

static bool can_save_memory(const struct sandbox *sandbox)
{
    return instance_runtime(sandbox->instance)->saves_memory;
}

/*
 * A save without memory would lose what a virtual machine has cached. One with memory would not,
 * but may later be booted without it. The node's own pauses never give way to a silent guest.
 */
static int sync_guest(struct task *task, bool with_memory, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    bool is_frozen = sandbox->record.frozen;
    if (!instance_runtime(sandbox->instance)->virtual_machine || (is_frozen && with_memory))
        return 0;
    if (is_frozen && instance_thaw(sandbox->instance, err) < 0)
        return -1;

    int timeout_ms = with_memory ? SPARE_SYNC_TIMEOUT_MS : NEEDED_SYNC_TIMEOUT_MS;
    int result = guest_sync(sandbox->instance, timeout_ms, task->cancel_fd, err);
    if (result < 0 && (with_memory || !task->order)) {
        log_warn("sync %s: %s", sandbox->record.id, err->message);
        result = 0;
    }
    if (is_frozen && instance_freeze(sandbox->instance, err) < 0)
        return -1;
    return result < 0 ? error_wrap(err, "flush the sandbox's files") : 0;
}

/* Undoes route_hold on a machine that goes on running, and may have stood still for a while. */
static void carry_on(struct task *task)
{
    struct sandbox *sandbox = task->sandbox;
    struct error err;
    if (instance_thaw(sandbox->instance, &err) < 0 ||
        guest_set_clock(sandbox->instance, task->cancel_fd, &err) < 0)
        log_warn("continue %s: %s", sandbox->record.id, err.message);
    route_open(sandbox->route, sandbox->instance);
}

/* ---- Pause ---- */

static int save_and_stop(struct task *task, bool with_memory, const char *transit_from,
                         struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    char image_id[ARTIFACT_ID_SIZE];
    pause_image_name(image_id);
    const struct instance_save save = { image_id, .memory = with_memory, .stay_frozen = true };
    if (sync_guest(task, with_memory, err) < 0)
        return -1;
    auto_artifact struct artifact *image =
        instance_save(sandbox->instance, &save, task->cancel_fd, err);
    if (!image)
        return -1;

    record_enter(&task->draft, CONTROL__STATE__PAUSED);
    task->draft.memory_kept = with_memory;
    text_copy(task->draft.image_id, sizeof task->draft.image_id, image_id);
    text_copy(task->draft.transit_from, sizeof task->draft.transit_from, transit_from);
    if (task_commit(task, err) < 0) {
        discard_image(sandbox->agent, image_id);
        return -1;
    }
    route_close(sandbox->route, record_refusal(&sandbox->record));
    task_retire_instance(task);
    return 0;
}

int pause_to_image(struct task *task, bool with_memory, struct error *err)
{
    return save_and_stop(task, with_memory, "", err);
}

static int pause_in_place(struct task *task, Control__Expiry owed, const char *detail,
                          struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    struct record *draft = &task->draft;
    if (instance_freeze(sandbox->instance, err) < 0)
        return -1;

    record_enter(draft, CONTROL__STATE__PAUSED);
    draft->frozen = draft->memory_kept = true;
    draft->owed_pause = owed;
    text_copy(draft->instance_id, sizeof draft->instance_id, instance_id(sandbox->instance));
    text_copy(draft->detail, sizeof draft->detail, detail);
    if (!task->order)
        task_commit_fact(task); /* a timer stops the sandbox, whatever the disk says */
    else if (task_commit(task, err) < 0)
        return -1;
    route_close(sandbox->route, ERR_PAUSED);
    return 0;
}

static int pause_somehow(struct task *task, bool with_memory, struct error *err)
{
    survey_before_pause(task);
    if (with_memory && !can_save_memory(task->sandbox))
        return pause_in_place(task, CONTROL__EXPIRY__KILL, "", err);
    return pause_to_image(task, with_memory, err);
}

static int pause_on_order(struct task *task, struct error *err)
{
    if (task->draft.state == CONTROL__STATE__PAUSED)
        return error_set(err, ERR_CONFLICT, "sandbox %s is already paused", task->draft.id);

    route_hold(task->sandbox->route);
    if (pause_somehow(task, !task->order->operation->pause->disk_only, err) == 0)
        return 0;
    carry_on(task);
    return error_set(err, err->code, "the sandbox could not be paused, and is still running: %s",
                     err->message);
}

const struct task_kind task_pause = { "pause", LANE_SAVE, .defers_timers = true,
                                      .run = pause_on_order };

/* ---- Departing ---- */

static int depart(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    if (!sandbox->instance)
        return task_commit(task, err); /* a timer has paused it, and so it travels */
    if (!can_save_memory(sandbox))
        return error_set(err, ERR_UNSUPPORTED,
                         "the %s runtime cannot save memory: pause it with only its disk",
                         task->draft.runtime);
    if (task->draft.frozen)
        return pause_to_image(task, task->draft.owed_pause != CONTROL__EXPIRY__PAUSE_DISK, err);

    route_hold(sandbox->route);
    if (save_and_stop(task, true, instance_lineage(sandbox->instance), err) == 0)
        return 0;
    carry_on(task);
    return error_wrap(err, "it could not be saved");
}

const struct task_kind task_depart = { "depart", LANE_SAVE, .defers_timers = true, .run = depart };

/* ---- Pause at a timer ---- */

static void count_failure(struct sandbox *sandbox, bool has_failed)
{
    WITH_LOCK(&sandbox->agent->lock);
    sandbox->pause_failures = has_failed ? sandbox->pause_failures + 1 : 0;
    sandbox->pause_after_ms =
        has_failed ? clock_unix_ms() + timers_retry_delay_ms(sandbox->pause_failures) : 0;
}

static int freeze_and_owe(struct task *task, const char *detail, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    bool is_owed = task->expiry == CONTROL__EXPIRY__PAUSE_DISK || can_save_memory(sandbox);
    task->draft = sandbox->record;
    if (pause_in_place(task, is_owed ? task->expiry : CONTROL__EXPIRY__KILL, detail, err) == 0)
        return 0;
    if (sandbox->record.state == CONTROL__STATE__RUNNING)
        carry_on(task);
    return -1;
}

/* An order that was ahead of it in the queue may have paused the sandbox already. */
static bool needs_pause(const struct record *record)
{
    return record->state == CONTROL__STATE__RUNNING || record->owed_pause != CONTROL__EXPIRY__KILL;
}

static int expire(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    if (!needs_pause(&task->draft))
        return 0;
    if (task->draft.state == CONTROL__STATE__RUNNING)
        route_hold(sandbox->route);
    int result = pause_somehow(task, task->expiry == CONTROL__EXPIRY__PAUSE, err);
    count_failure(sandbox, result < 0);
    if (result == 0 || task_is_cancelled(task))
        return result;

    error_format(err, err->code, "the sandbox could not be saved, and will be tried again: %s",
                 err->message);
    journal_add_notice(sandbox->agent->folder->journal, task->draft.id, "error", "pause_failed",
                       err->message);
    struct error unfrozen;
    if (freeze_and_owe(task, err->message, &unfrozen) < 0)
        log_error("freeze %s: %s", task->draft.id, unfrozen.message);
    return -1;
}

const struct task_kind task_expire = { "expire", LANE_SAVE, .defers_timers = true, .run = expire };

static int halt(struct task *task, struct error *err)
{
    if (task->draft.state != CONTROL__STATE__RUNNING)
        return 0;
    route_hold(task->sandbox->route);
    int result = freeze_and_owe(task, "", err);
    count_failure(task->sandbox, result < 0);
    return result;
}

const struct task_kind task_halt = { "halt", LANE_PROMPT, .defers_timers = true, .run = halt };

/* ---- Snapshot ---- */

static struct artifact *copy_image(struct task *task, const Control__Snapshot *order,
                                   struct error *err)
{
    const struct record *record = &task->draft;
    bool with_memory = order->content_case ? order->memory : record->memory_kept;
    if (with_memory && !record->memory_kept) {
        error_format(err, ERR_INVALID, "memory: sandbox %s was paused without its memory",
                     record->id);
        return NULL;
    }
    return artifact_copy(task->sandbox->agent->folder->artifacts, record->image_id,
                         order->artifact_id, with_memory, err);
}

static struct artifact *save_machine(struct task *task, const Control__Snapshot *order,
                                     struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    bool is_running = task->draft.state == CONTROL__STATE__RUNNING;
    const struct instance_save save = {
        .artifact_id = order->artifact_id,
        .memory = order->content_case ? order->memory : can_save_memory(sandbox),
    };
    if (is_running)
        route_hold(sandbox->route);
    struct artifact *artifact = NULL;
    if (sync_guest(task, save.memory, err) == 0)
        artifact = instance_save(sandbox->instance, &save, task->cancel_fd, err);
    if (is_running)
        carry_on(task);
    return artifact;
}

static int snapshot(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    const Control__Snapshot *order = task->order->operation->snapshot;
    if (text_after(order->artifact_id, PAUSE_IMAGE_PREFIX))
        return error_set(err, ERR_INVALID, "'%s' cannot name a snapshot", order->artifact_id);

    /* It exists if this is a repeat, even of a delivery that a crash kept from being recorded. */
    bool is_recorded = sandbox->record.operation_id == task->order->operation_id;
    auto_artifact struct artifact *artifact =
        artifact_load(sandbox->agent->folder->artifacts, order->artifact_id, err);
    if (!artifact && !is_recorded && err->code == ERR_NOT_FOUND)
        artifact =
            sandbox->instance ? save_machine(task, order, err) : copy_image(task, order, err);
    if (!artifact)
        return -1;

    task->call->reply.artifact = inventory_artifact(artifact, &task->call->arena);
    if (!is_recorded)
        task_commit_fact(task);
    return 0;
}

const struct task_kind task_snapshot = { "snapshot", LANE_SAVE, .run = snapshot };
