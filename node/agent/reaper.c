#include "agent/reaper.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "agent/survey.h"
#include "agent/tasks.h"
#include "agent/timers.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/thread.h"
#include "relay/guest_call.h"

struct reaper {
    struct agent *agent;
    int epoll, alarm;
    int64_t alarm_ms; /* under the agent's lock */
    pthread_t thread;
    bool is_started;
};

/* On the wall clock, as deadlines are, so that it follows when that is set. */
static void wake_by(struct reaper *reaper, int64_t due_ms)
{
    if (due_ms >= reaper->alarm_ms)
        return;
    reaper->alarm_ms = due_ms;
    due_ms = MAX(due_ms, 1); /* zero would disarm it */
    const struct itimerspec when = { .it_value = { due_ms / 1000, due_ms % 1000 * 1000000 } };
    timerfd_settime(reaper->alarm, TFD_TIMER_ABSTIME, &when, NULL);
}

static bool timers_are_deferred(const struct sandbox *sandbox)
{
    for (const struct task *task = sandbox->waiting; task; task = task->next)
        if (task->kind->defers_timers)
            return true;
    return sandbox->current && sandbox->current->kind->defers_timers;
}

/* A sandbox in use counts as last active now, so the relay need not say when a stream ends. */
static struct timer_context context_of(const struct sandbox *sandbox, int64_t now_ms)
{
    struct timer_context context = {
        .active_ms = sandbox->lane ? now_ms : sandbox->touched_ms,
        .pause_after_ms = sandbox->pause_after_ms,
        .only_lifetime = timers_are_deferred(sandbox) || *sandbox->record.transit_from,
    };
    if (sandbox->record.policy.idle_timeout_s) {
        int64_t streamed_ms = route_active_ms(sandbox->route);
        context.active_ms = MAX(context.active_ms, streamed_ms);
    }
    return context;
}

static void fire(struct sandbox *sandbox, const struct timer *timer)
{
    if (timer->action == CONTROL__EXPIRY__KILL) {
        sandbox_doom(sandbox, timer->reason, NULL);
        return;
    }
    bool would_be_late = sandbox->record.state == CONTROL__STATE__RUNNING &&
                         workers_are_busy(sandbox->agent->lanes[LANE_SAVE]);
    sandbox_enqueue(sandbox, (struct task){ .kind = would_be_late ? &task_halt : &task_expire,
                                            .expiry = timer->action });
}

/* A guest that does not answer may well be busy, and the deadline still holds. */
static int ask_for_jobs(struct task *task, UNUSED struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    if (task->draft.state != CONTROL__STATE__RUNNING)
        return 0;
    int64_t asked_ms = clock_unix_ms();
    bool is_busy = guest_has_jobs(sandbox->instance, task->cancel_fd, &(struct error){ 0 }) != 0;
    WITH_LOCK(&sandbox->agent->lock);
    if (is_busy)
        sandbox->touched_ms = clock_unix_ms();
    else
        sandbox->jobless_ms = asked_ms;
    return 0;
}

static const struct task_kind task_ask_for_jobs = { "ask for the jobs of", LANE_SURVEY,
                                                    .run = ask_for_jobs };

/* Fires what is due. Returns when to look again. */
static int64_t tend_living(struct sandbox *sandbox, int64_t now_ms)
{
    while (!sandbox->is_doomed) {
        struct timer_context context = context_of(sandbox, now_ms);
        struct timer timer = timers_next(&sandbox->record, &context);
        if (timer.due_ms > now_ms) {
            int64_t survey_ms = survey_tend(sandbox, now_ms);
            return MIN(timer.due_ms, survey_ms);
        }
        if (timer.is_idle && sandbox->record.policy.idle_waits_for_commands &&
            sandbox->jobless_ms < timer.due_ms)
            sandbox_enqueue(sandbox, (struct task){ .kind = &task_ask_for_jobs });
        else if (!timer.is_idle || route_hold_if_idle(sandbox->route, context.active_ms))
            fire(sandbox, &timer);
    }
    return TIMER_NEVER;
}

/*
 * A tombstone goes at the second review that finds its end committed by the scheduler. Reviews fall
 * on whole seconds, so that one look at all sandboxes serves many.
 */
static int64_t review_after(const struct sandbox *sandbox, int64_t now_ms)
{
    return roundup(now_ms + sandbox->agent->config->keep_ended_ms / 2, 1000);
}

static int64_t next_review_ms(struct sandbox *sandbox, int64_t now_ms)
{
    if (sandbox->lane)
        return TIMER_NEVER; /* it is reconsidered when its tasks are done */
    if (sandbox->review_ms == 0) {
        sandbox->review_ms = review_after(sandbox, now_ms);
        sandbox->journal_number = journal_end(sandbox->agent->folder->journal);
    }
    return sandbox->review_ms;
}

static int64_t tend_tombstone(struct sandbox *sandbox, int64_t now_ms)
{
    struct node_folder *folder = sandbox->agent->folder;
    int64_t review_ms = next_review_ms(sandbox, now_ms);
    if (review_ms > now_ms)
        return review_ms;
    if (sandbox->end_is_known) {
        record_remove(folder->records, sandbox->record.id);
        sandbox_free(sandbox);
        return TIMER_NEVER;
    }
    sandbox->end_is_known = journal_committed(folder->journal) >= sandbox->journal_number;
    sandbox->review_ms = review_after(sandbox, now_ms);
    return sandbox->review_ms;
}

void reaper_reconsider(struct reaper *reaper, struct sandbox *sandbox)
{
    int64_t now_ms = clock_unix_ms();
    wake_by(reaper,
            sandbox->is_doomed ? next_review_ms(sandbox, now_ms) : tend_living(sandbox, now_ms));
}

static void tend_all(struct reaper *reaper)
{
    (void)!read(reaper->alarm, &(uint64_t){ 0 }, sizeof(uint64_t));
    int64_t now_ms = clock_unix_ms(), next_ms = TIMER_NEVER;
    struct sandbox *sandbox, *next;
    HASH_ITER (hh, reaper->agent->sandboxes, sandbox, next) {
        int64_t due_ms =
            sandbox->is_doomed ? tend_tombstone(sandbox, now_ms) : tend_living(sandbox, now_ms);
        next_ms = MIN(next_ms, due_ms);
    }
    reaper->alarm_ms = TIMER_NEVER;
    wake_by(reaper, next_ms);
}

static void *run(void *argument)
{
    struct reaper *reaper = argument;
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(reaper->epoll, events, ARRAY_LEN(events), -1);
        WITH_LOCK(&reaper->agent->lock);
        if (reaper->agent->is_stopping)
            return NULL;

        /* Only this thread frees a sandbox that has had a machine, and only further down. */
        bool has_rung = false;
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                sandbox_enqueue(events[i].data.ptr, (struct task){ .kind = &task_examine });
            else
                has_rung = true;
        }
        if (has_rung)
            tend_all(reaper);
    }
}

void reaper_watch(struct reaper *reaper, struct sandbox *sandbox)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = sandbox };
    if (epoll_ctl(reaper->epoll, EPOLL_CTL_ADD, instance_death_fd(sandbox->instance), &event) < 0)
        log_error("watch sandbox %s: %m", sandbox->record.id);
}

void reaper_unwatch(struct reaper *reaper, struct instance *instance)
{
    epoll_ctl(reaper->epoll, EPOLL_CTL_DEL, instance_death_fd(instance), NULL);
}

struct reaper *reaper_new(struct agent *agent, struct error *err)
{
    struct reaper *reaper = xmalloc(sizeof *reaper);
    *reaper = (struct reaper){
        .agent = agent,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .alarm = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK),
        .alarm_ms = TIMER_NEVER,
    };
    struct epoll_event event = { .events = EPOLLIN };
    if (epoll_ctl(reaper->epoll, EPOLL_CTL_ADD, reaper->alarm, &event) < 0) {
        error_format_system(err, "set up the reaper");
        reaper_free(reaper);
        return NULL;
    }
    return reaper;
}

static void wake_now(struct reaper *reaper)
{
    WITH_LOCK(&reaper->agent->lock);
    wake_by(reaper, 0);
}

void reaper_start(struct reaper *reaper)
{
    wake_now(reaper);
    reaper->thread = thread_start("reaper", run, reaper);
    reaper->is_started = true;
}

void reaper_stop(struct reaper *reaper)
{
    if (!reaper || !reaper->is_started)
        return;
    wake_now(reaper);
    pthread_join(reaper->thread, NULL);
}

void reaper_free(struct reaper *reaper)
{
    if (!reaper)
        return;
    fd_release(&reaper->alarm);
    fd_release(&reaper->epoll);
    free(reaper);
}
