#include "agent/timers.h"

#define FIRST_RETRY_MS 2000
#define LONGEST_RETRY_MS 120000

static int64_t after(int64_t time_ms, uint32_t seconds)
{
    return time_ms + (int64_t)seconds * 1000;
}

static void consider(struct timer *first, struct timer timer, const struct timer_context *context)
{
    bool pauses = timer.action != CONTROL__EXPIRY__KILL;
    if (pauses)
        timer.due_ms = MAX(timer.due_ms, context->pause_after_ms);
    if (timer.due_ms < first->due_ms || (timer.due_ms == first->due_ms && pauses))
        *first = timer;
}

static Control__Expiry action_of(const struct policy *policy, Control__Expiry asked)
{
    return policy->kept && asked == CONTROL__EXPIRY__KILL ? CONTROL__EXPIRY__PAUSE : asked;
}

static int64_t end_of_life_ms(const struct record *record)
{
    uint32_t lifetime_s = record->policy.max_lifetime_s;
    return lifetime_s ? after(record->started_ms, lifetime_s) : TIMER_NEVER;
}

static struct timer next_while_running(const struct record *record,
                                       const struct timer_context *context)
{
    const struct policy *policy = &record->policy;
    struct timer first = { .due_ms = TIMER_NEVER };
    if (record->deadline_ms)
        consider(&first,
                 (struct timer){ record->deadline_ms, action_of(policy, policy->on_deadline),
                                 "timeout" },
                 context);
    if (policy->idle_timeout_s) {
        int64_t due_ms = after(context->active_ms, policy->idle_timeout_s);
        consider(
            &first,
            (struct timer){ due_ms, action_of(policy, policy->on_idle), "idle", .is_idle = true },
            context);
    }
    /* Only once, so that it can be resumed to get its work out. */
    int64_t end_ms = end_of_life_ms(record);
    if (policy->kept && end_ms != TIMER_NEVER && record->changed_ms < end_ms)
        consider(&first, (struct timer){ end_ms, CONTROL__EXPIRY__PAUSE, "lifetime" }, context);
    return first;
}

static struct timer next_while_paused(const struct record *record,
                                      const struct timer_context *context)
{
    struct timer first = { .due_ms = TIMER_NEVER };
    if (record->policy.paused_retention_s && !record->policy.kept) {
        int64_t due_ms = after(record->changed_ms, record->policy.paused_retention_s);
        consider(&first, (struct timer){ due_ms, CONTROL__EXPIRY__KILL, "retention" }, context);
    }
    if (record->owed_pause != CONTROL__EXPIRY__KILL)
        consider(&first, (struct timer){ record->changed_ms, record->owed_pause }, context);
    return first;
}

struct timer timers_next(const struct record *record, const struct timer_context *context)
{
    struct timer first = { .due_ms = TIMER_NEVER };
    bool is_running = record->state == CONTROL__STATE__RUNNING;
    if (!is_running && record->state != CONTROL__STATE__PAUSED)
        return first;
    if (!context->only_lifetime)
        first =
            is_running ? next_while_running(record, context) : next_while_paused(record, context);

    int64_t end_ms = end_of_life_ms(record);
    if (end_ms != TIMER_NEVER && !record->policy.kept && end_ms <= first.due_ms)
        first = (struct timer){ end_ms, CONTROL__EXPIRY__KILL, "lifetime" };
    return first;
}

int64_t timers_retry_delay_ms(unsigned failures)
{
    int64_t delay_ms = FIRST_RETRY_MS;
    while (failures-- > 1 && delay_ms < LONGEST_RETRY_MS)
        delay_ms *= 2;
    return MIN(delay_ms, LONGEST_RETRY_MS);
}

static bool is_expiry(Control__Expiry expiry)
{
    return protobuf_c_enum_descriptor_get_value(&control__expiry__descriptor, (int)expiry) != NULL;
}

static void set_deadline(struct record *record, uint32_t timeout_s, int64_t now_ms)
{
    record->timeout_s = timeout_s;
    record->deadline_ms = timeout_s ? after(now_ms, timeout_s) : 0;
}

static int apply_if_sound(struct record *record, const struct record *next, struct error *err)
{
    if (!is_expiry(next->policy.on_deadline) || !is_expiry(next->policy.on_idle))
        return error_set(err, ERR_INVALID, "the node knows no such action for a timeout");
    if (!next->deadline_ms && !next->policy.idle_timeout_s)
        return error_set(err, ERR_INVALID, "a sandbox needs a timeout or an idle timeout");
    if (!next->deadline_ms && next->policy.idle_waits_for_commands)
        return error_set(err, ERR_INVALID,
                         "idle_waits_for_commands needs a timeout, as a command may never end");
    *record = *next;
    return 0;
}

int timers_begin(struct record *record, const Control__Start *start, int64_t now_ms,
                 struct error *err)
{
    struct record next = *record;
    next.policy = policy_of_message(start->policy);
    next.started_ms = now_ms;
    set_deadline(&next, start->timeout_s, now_ms);
    return apply_if_sound(record, &next, err);
}

int timers_change(struct record *record, const Control__Retime *retime, int64_t now_ms,
                  struct error *err)
{
    struct record next = *record;
    if (retime->deadline_case == CONTROL__RETIME__DEADLINE_TIMEOUT_S)
        set_deadline(&next, retime->timeout_s, now_ms);
    if (retime->deadline_case == CONTROL__RETIME__DEADLINE_AT_LEAST_S)
        timers_extend(&next, retime->at_least_s, now_ms);
    if (retime->idle_case)
        next.policy.idle_timeout_s = retime->idle_timeout_s;
    if (retime->deadline_action_case)
        next.policy.on_deadline = retime->on_deadline;
    if (retime->idle_action_case)
        next.policy.on_idle = retime->on_idle;
    if (retime->lifetime_case)
        next.policy.max_lifetime_s = retime->max_lifetime_s;
    if (retime->retention_case)
        next.policy.paused_retention_s = retime->paused_retention_s;
    if (retime->waking_case)
        next.policy.auto_resume = retime->auto_resume;
    if (retime->waiting_case)
        next.policy.idle_waits_for_commands = retime->idle_waits_for_commands;
    return apply_if_sound(record, &next, err);
}

void timers_extend(struct record *record, uint32_t timeout_s, int64_t now_ms)
{
    if (record->deadline_ms && timeout_s && after(now_ms, timeout_s) > record->deadline_ms)
        set_deadline(record, timeout_s, now_ms);
}

void timers_restart(struct record *record, uint32_t timeout_s, int64_t now_ms)
{
    if (record->deadline_ms)
        set_deadline(record, timeout_s ? timeout_s : record->timeout_s, now_ms);
}
