#include "agent/survey.h"

#include "agent/tasks.h"
#include "agent/timers.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "policy/cleanup.h"
#include "relay/dialogue.h"
#include "relay/guest_call.h"

#define SCRIPT_TIMEOUT_MS 60000
#define LOOK_EVERY_MS 2000
/* The node's own surveys take no more than this share of a sandbox's time. */
#define REST_PER_SURVEY 10

static int keep(struct task *task, struct error *err)
{
    task->draft.policy.kept = task->order->operation->keep->kept;
    return task_commit(task, err);
}

const struct task_kind task_keep = { "keep", LANE_PROMPT, .defers_timers = true, .is_passive = true,
                                     .run = keep };

/* Of a running sandbox, into the draft. It is dated from its start, as it may miss what follows. */
static void take_survey(struct task *task)
{
    const char *const argv[] = { "/bin/sh", "-c", work_survey_script, "survey", "survey", NULL };
    struct work *work = &task->draft.work;
    int64_t began_ms = clock_unix_ms();

    auto_buffer struct buffer output = { 0 };
    struct error err;
    if (guest_run(task->sandbox->instance, argv, SCRIPT_TIMEOUT_MS, task->cancel_fd, &output, &err))
        work_take_failure(work, guest_words(err.message).text, began_ms);
    else
        work_take_survey(work, buffer_text(&output), began_ms);
    text_copy(work->detail, sizeof work->detail, guest_words(work->detail).text);
}

/* Leaves the route held, with no stream through. */
static void cut_streams(struct route *route)
{
    route_close(route, ERR_PAUSED);
    route_hold(route);
}

void survey_before_pause(struct task *task)
{
    struct record *draft = &task->draft;
    if (draft->state != CONTROL__STATE__RUNNING ||
        !(draft->policy.kept || draft->work.recovered_ms))
        return;
    cut_streams(task->sandbox->route);
    take_survey(task);
    draft->work.is_final = true;
}

/* ---- On order ---- */

/* Holds the route, unless a client that got in during the survey has left new work. */
static bool shut_if_still_saved(struct task *task)
{
    struct sandbox *sandbox = task->sandbox;
    if (route_hold_if_idle(sandbox->route, task->draft.work.surveyed_ms - 1))
        return true;
    cut_streams(sandbox->route);
    take_survey(task);
    if (work_is_saved(&task->draft.work))
        return true;
    route_open(sandbox->route, sandbox->instance);
    return false;
}

static int mark_recovered(struct work *work, const char *digest, struct error *err)
{
    if (work->standing == WORK_UNKNOWN)
        return error_set(err, ERR_CONFLICT, "the sandbox's work could not be surveyed: %s",
                         work->detail);
    if (!text_equal(work->digest, digest))
        return error_set(err, ERR_CONFLICT,
                         "the sandbox's work has changed since that digest: recover it again");
    work->recovered_ms = clock_unix_ms();
    return 0;
}

static int survey(struct task *task, struct error *err)
{
    const Control__Survey *order = task->order->operation->survey;
    struct work *work = &task->draft.work;
    bool is_running = task->draft.state == CONTROL__STATE__RUNNING;
    if (is_running)
        take_survey(task);
    else if (!work->is_final)
        work_take_failure(work, WORK_PAUSED_UNSURVEYED, clock_unix_ms());

    if (task_is_cancelled(task))
        return error_set(err, ERR_CANCELLED, "cancelled");
    if (*order->recovered_digest && mark_recovered(work, order->recovered_digest, err) < 0)
        return -1;
    if (!order->ends_if_saved || !work_is_saved(work) || (is_running && !shut_if_still_saved(task)))
        return task_commit(task, err);

    task_end_now(task, END_BY_CLEANUP,
                 work->standing == WORK_PUSHED ? "its work is pushed" : "its work was recovered");
    return 0;
}

const struct task_kind task_survey = { "survey", LANE_SURVEY, .is_passive = true, .run = survey };

/* ---- Unasked ---- */

static int check_mark(struct task *task, UNUSED struct error *err)
{
    if (task->draft.state != CONTROL__STATE__RUNNING)
        return 0;
    take_survey(task);
    task_commit_fact(task);

    int64_t now_ms = clock_unix_ms(), took_ms = now_ms - task->draft.work.surveyed_ms;
    WITH_LOCK(&task->sandbox->agent->lock);
    task->sandbox->survey_after_ms = now_ms + MAX(LOOK_EVERY_MS, REST_PER_SURVEY * took_ms);
    return 0;
}

int64_t survey_tend(struct sandbox *sandbox, int64_t now_ms)
{
    static const struct task_kind task_check_mark = { "check the mark of", LANE_SURVEY,
                                                      .run = check_mark };
    const struct record *record = &sandbox->record;
    /* One that has a task is reconsidered when that is done. */
    if (record->state != CONTROL__STATE__RUNNING || !record->work.recovered_ms || sandbox->lane)
        return TIMER_NEVER;
    if (sandbox->survey_after_ms > now_ms)
        return sandbox->survey_after_ms;
    int64_t streamed_ms = route_active_ms(sandbox->route);
    if (MAX(streamed_ms, sandbox->touched_ms) < record->work.surveyed_ms)
        return now_ms + LOOK_EVERY_MS;
    sandbox_enqueue(sandbox, (struct task){ .kind = &task_check_mark });
    return TIMER_NEVER;
}
