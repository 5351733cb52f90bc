#include "agent/adoption.h"

#include "agent/egress.h"
#include "agent/tasks.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "relay/guest_call.h"

static void add_to_table(const struct record *record, void *agent)
{
    sandbox_add(agent, record);
}

/* After a reboot, the disk is all that is left. It becomes a pause without memory. */
static int salvage(struct sandbox *sandbox, struct instance *instance, struct error *err)
{
    char image_id[ARTIFACT_ID_SIZE];
    pause_image_name(image_id);
    auto_artifact struct artifact *image = instance_salvage(instance, image_id, err);
    if (!image)
        return -1;

    struct record *record = &sandbox->record;
    record_enter(record, CONTROL__STATE__PAUSED);
    text_copy(record->image_id, sizeof record->image_id, image_id);
    text_copy(record->detail, sizeof record->detail,
              "the host restarted: the disk was kept, the processes were not");
    journal_add_notice(sandbox->agent->folder->journal, record->id, "warn", "host_restarted",
                       record->detail);
    return 0;
}

static void settle_death(struct sandbox *sandbox, struct instance *instance,
                         enum instance_death death, const char *detail)
{
    struct error err;
    if (death != INSTANCE_REBOOTED || !instance_runtime(instance)->salvages_disk) {
        record_end(&sandbox->record, death_reason(death), detail);
    } else if (salvage(sandbox, instance, &err) < 0) {
        error_format_wrap(&err, "the host restarted, and the disk could not be kept");
        record_end(&sandbox->record, "lost", err.message);
    }
}

/* A crash may have come between changing the machine and changing the record, which decides. */
static void take_over(struct sandbox *sandbox, struct instance *instance)
{
    struct error err;
    sandbox_swap_instance(sandbox, instance);
    sandbox_restore_egress(sandbox);
    if ((sandbox->record.frozen ? instance_freeze(instance, &err) : instance_thaw(instance, &err)) <
        0)
        log_error("adopt %s: %s", sandbox->record.id, err.message);
}

/* Returns 1 if that changed the record, 0 if not, or -1. */
static int adopt_machine(struct sandbox *sandbox, struct error *err)
{
    struct record *record = &sandbox->record;
    struct instance *instance = instance_adopt(sandbox->agent->host, record->instance_id, err);
    if (!instance && err->code != ERR_NOT_FOUND)
        return error_wrap(err, "adopt sandbox %s", record->id);
    if (!instance) {
        record_end(record, "lost", "its machine was gone when the node agent started");
        return 1;
    }

    char detail[sizeof record->detail];
    enum instance_death death = instance_death(instance, detail, sizeof detail);
    if (death == INSTANCE_ALIVE) {
        take_over(sandbox, instance);
        return 0;
    }
    settle_death(sandbox, instance, death, detail);
    instance_close(instance); /* the sweep removes it, once the record no longer needs it */
    return 1;
}

static int adopt(struct sandbox *sandbox, struct error *err)
{
    struct record *record = &sandbox->record;
    int changed = *record->instance_id ? adopt_machine(sandbox, err) : 0;
    if (changed < 0)
        return -1;
    if (changed)
        record_revise(record);
    if (changed || record->is_unreported)
        node_folder_report(sandbox->agent->folder, record);

    sandbox->is_doomed = record->state == CONTROL__STATE__ENDED;
    if (sandbox->is_doomed)
        route_free(TAKE(sandbox->route));
    else if (record->state == CONTROL__STATE__PAUSED)
        route_close(sandbox->route, record_refusal(record));
    else
        route_open(sandbox->route, sandbox->instance);
    return 0;
}

static bool is_in_use(const char *image_id, void *context)
{
    const struct agent *agent = context;
    for (const struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        if (text_equal(sandbox->record.image_id, image_id))
            return true;
    return false;
}

int adoption_run(struct agent *agent, struct error *err)
{
    if (record_for_each(agent->folder->records, add_to_table, agent, err) < 0)
        return error_wrap(err, "%s", agent->folder->path);
    for (struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        if (adopt(sandbox, err) < 0)
            return -1;

    /* Leftovers are no reason to keep the living from being served. */
    struct error leftover;
    if (instance_sweep(agent->host, &leftover) < 0)
        log_error("sweep instances: %s", leftover.message);
    if (node_folder_collect(agent->folder, is_in_use, agent, &leftover) < 0)
        log_error("collect pause images: %s", leftover.message);
    return 0;
}

/* A virtual machine stands still from a crash in the middle of its save until it is adopted. */
static int set_clock(struct task *task, struct error *err)
{
    return guest_set_clock(task->sandbox->instance, task->cancel_fd, err);
}

void adoption_follow_up(struct agent *agent)
{
    static const struct task_kind task_set_clock = { "set the clock of", LANE_SAVE,
                                                     .run = set_clock };
    WITH_LOCK(&agent->lock);
    for (struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        if (sandbox->record.state == CONTROL__STATE__RUNNING &&
            instance_runtime(sandbox->instance)->virtual_machine)
            sandbox_enqueue(sandbox, (struct task){ .kind = &task_set_clock });
}
