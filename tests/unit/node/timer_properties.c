/* A record under random orders and its own timers, on a clock that the test moves. */
#include "../chance.h"
#include "agent/timers.h"
#include "base/text.h"

#define LIVES 5000
#define STEPS 30

#define KILL CONTROL__EXPIRY__KILL
#define RUNNING CONTROL__STATE__RUNNING
#define PAUSED CONTROL__STATE__PAUSED
#define ENDED CONTROL__STATE__ENDED

TestSuite(timer_properties, .init = chance_begin, .timeout = 60);

struct life {
    int number;
    struct record record;
    int64_t now_ms, active_ms;
};

static uint32_t any_seconds(void)
{
    return ONE_OF(0U, 0, 1, 5, 60, 3600, UINT32_MAX);
}

static Control__Expiry any_expiry(void)
{
    return one_in(50) ? 99 : below(3);
}

static bool begin(struct life *life)
{
    Control__Policy policy = CONTROL__POLICY__INIT;
    policy.idle_timeout_s = any_seconds();
    policy.max_lifetime_s = any_seconds();
    policy.paused_retention_s = any_seconds();
    policy.on_deadline = any_expiry();
    policy.on_idle = any_expiry();
    policy.kept = one_in(4);
    Control__Start start = CONTROL__START__INIT;
    start.policy = &policy;
    start.timeout_s = any_seconds();
    life->record = (struct record){ .state = RUNNING, .changed_ms = life->now_ms };
    return timers_begin(&life->record, &start, life->now_ms, &(struct error){ 0 }) == 0;
}

static void enter(struct life *life, Control__State state)
{
    record_enter(&life->record, state);
    life->record.changed_ms = life->active_ms = life->now_ms;
}

static Control__Retime any_retime(void)
{
    Control__Retime retime = CONTROL__RETIME__INIT;
    retime.deadline_case = below(3);
    retime.timeout_s = any_seconds();
    retime.idle_case = one_in(2) ? CONTROL__RETIME__IDLE_IDLE_TIMEOUT_S : 0;
    retime.idle_timeout_s = any_seconds();
    retime.deadline_action_case = one_in(3) ? CONTROL__RETIME__DEADLINE_ACTION_ON_DEADLINE : 0;
    retime.on_deadline = any_expiry();
    retime.lifetime_case = one_in(4) ? CONTROL__RETIME__LIFETIME_MAX_LIFETIME_S : 0;
    retime.max_lifetime_s = any_seconds();
    retime.waiting_case = one_in(4) ? CONTROL__RETIME__WAITING_IDLE_WAITS_FOR_COMMANDS : 0;
    retime.idle_waits_for_commands = one_in(2);
    return retime;
}

static void retime(struct life *life)
{
    const struct record before = life->record, *after = &life->record;
    Control__Retime order = any_retime();
    if (timers_change(&life->record, &order, life->now_ms, &(struct error){ 0 }) < 0)
        cr_assert(after->deadline_ms == before.deadline_ms &&
                      after->policy.idle_timeout_s == before.policy.idle_timeout_s &&
                      after->policy.on_deadline == before.policy.on_deadline &&
                      after->policy.max_lifetime_s == before.policy.max_lifetime_s,
                  "life %d: a refusal changed something", life->number);
    else if (order.deadline_case != CONTROL__RETIME__DEADLINE_TIMEOUT_S)
        cr_assert(after->deadline_ms >= before.deadline_ms &&
                      !after->deadline_ms == !before.deadline_ms,
                  "life %d: the deadline came closer, or from nowhere", life->number);
}

static void give_order(struct life *life)
{
    if (one_in(2)) {
        retime(life);
    } else if (one_in(4)) {
        life->record.policy.kept = one_in(2);
    } else if (life->record.state == RUNNING) {
        enter(life, PAUSED);
    } else {
        enter(life, RUNNING);
        timers_restart(&life->record, any_seconds(), life->now_ms);
        cr_assert(!life->record.deadline_ms || life->record.deadline_ms > life->now_ms,
                  "life %d: resumed past its deadline", life->number);
    }
}

static struct timer checked_timer(const struct life *life)
{
    const struct record *record = &life->record;
    const struct policy *policy = &record->policy;
    struct timer timer = timers_next(record, &(struct timer_context){ life->active_ms });
    bool is_set = timer.due_ms != TIMER_NEVER;

    cr_assert(is_set || record->state != RUNNING, "life %d runs for ever", life->number);
    cr_assert(!is_set || record->state != ENDED, "life %d has a timer after its end", life->number);
    cr_assert(!is_set || !policy->kept || timer.action != KILL, "life %d is kept, yet killed by %s",
              life->number, timer.reason);
    cr_assert(!is_set || record->state != PAUSED || timer.action == KILL, "life %d is paused twice",
              life->number);
    if (record->state == RUNNING && record->deadline_ms)
        cr_assert_leq(timer.due_ms, record->deadline_ms, "life %d", life->number);
    if (record->state != ENDED && policy->max_lifetime_s && !policy->kept)
        cr_assert_leq(timer.due_ms, record->started_ms + policy->max_lifetime_s * INT64_C(1000),
                      "life %d outlives its lifetime", life->number);
    return timer;
}

Test(timer_properties, nothing_runs_for_ever_and_nothing_kept_is_killed)
{
    int ends = 0, pauses = 0;
    for (int number = 0; number < LIVES; number++) {
        struct life life = { number, .now_ms = 1000, .active_ms = 1000 };
        if (!begin(&life))
            continue;
        for (int step = 0; step < STEPS && life.record.state != ENDED; step++) {
            struct timer timer = checked_timer(&life);
            int64_t order_ms = life.now_ms + ONE_OF(0, 500, 5000, 100000);
            life.now_ms = MAX(life.now_ms, MIN(timer.due_ms, order_ms));
            if (timer.due_ms > order_ms) {
                give_order(&life);
                continue;
            }
            cr_assert(!text_is_empty(timer.reason), "life %d stops for no reason", number);
            enter(&life, timer.action == KILL ? ENDED : PAUSED);
            ++*(timer.action == KILL ? &ends : &pauses);
        }
        checked_timer(&life);
    }
    cr_expect(ends > LIVES / 10 && pauses > LIVES / 10);
}
