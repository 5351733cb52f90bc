/* The tasks that end a sandbox. */
#include "agent/figures.h"
#include "agent/tasks.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

void discard_image(struct agent *agent, const char *image_id)
{
    struct error err;
    if (*image_id && artifact_discard(agent->folder->artifacts, image_id, &err) < 0)
        log_error("discard %s: %s", image_id, err.message);
}

const char *death_reason(enum instance_death death)
{
    if (death == INSTANCE_OOM)
        return "oom";
    return death == INSTANCE_REBOOTED ? "lost" : "crashed";
}

void task_bury(struct task *task)
{
    struct sandbox *sandbox = task->sandbox;
    figures_note_end(sandbox->record.end_reason);
    log_info("sandbox %s has ended: %s", sandbox->record.id, sandbox->record.end_reason);
    WITH_LOCK(&sandbox->agent->lock);
    sandbox->is_doomed = true;
    route_free(TAKE(sandbox->route));
}

static void end_with(struct task *task, const char *reason, const char *detail)
{
    struct sandbox *sandbox = task->sandbox;
    text_copy(sandbox->spent_image, sizeof sandbox->spent_image, sandbox->record.image_id);
    record_end(&task->draft, reason, detail);
    task_commit_fact(task);
    task_bury(task);
}

static int end(struct task *task, UNUSED struct error *err)
{
    end_with(task, task->reason, "");
    return 0;
}

const struct task_kind task_end = { "end", LANE_PROMPT, .run = end };

static int release(struct task *task, UNUSED struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    instance_destroy(TAKE(sandbox->spent_instance));
    instance_destroy(sandbox_swap_instance(sandbox, NULL));
    discard_image(sandbox->agent, sandbox->spent_image);
    sandbox->spent_image[0] = '\0';
    return 0;
}

const struct task_kind task_release = { "release", LANE_RELEASE, .runs_when_ended = true,
                                        .run = release };

static int tidy(struct task *task, UNUSED struct error *err)
{
    instance_destroy(TAKE(task->sandbox->spent_instance));
    return 0;
}

static const struct task_kind task_tidy = { "tidy", LANE_RELEASE, .runs_when_ended = true,
                                            .run = tidy };

void task_retire_instance(struct task *task)
{
    struct sandbox *sandbox = task->sandbox;
    instance_destroy(sandbox->spent_instance);
    sandbox->spent_instance = sandbox_swap_instance(sandbox, NULL);
    instance_abort(sandbox->spent_instance);
    WITH_LOCK(&sandbox->agent->lock);
    sandbox_enqueue(sandbox, (struct task){ .kind = &task_tidy });
}

void task_end_now(struct task *task, const char *reason, const char *detail)
{
    struct sandbox *sandbox = task->sandbox;
    route_close(sandbox->route, ERR_GONE);
    end_with(task, reason, detail);
    WITH_LOCK(&sandbox->agent->lock);
    sandbox_enqueue(sandbox, (struct task){ .kind = &task_release });
}

static int examine(struct task *task, UNUSED struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    char detail[sizeof task->draft.detail];
    /* The machine that died may have been replaced or paused away since. */
    enum instance_death death = sandbox->instance
                                    ? instance_death(sandbox->instance, detail, sizeof detail)
                                    : INSTANCE_ALIVE;
    if (death == INSTANCE_ALIVE)
        return 0;

    task_end_now(task, death_reason(death), detail);
    return 0;
}

const struct task_kind task_examine = { "examine", LANE_PROMPT, .defers_timers = true,
                                        .run = examine };
