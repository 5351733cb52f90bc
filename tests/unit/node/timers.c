#include <criterion/criterion.h>

#include "agent/timers.h"

#define KILL CONTROL__EXPIRY__KILL
#define PAUSE CONTROL__EXPIRY__PAUSE
#define PAUSE_DISK CONTROL__EXPIRY__PAUSE_DISK
#define RUNNING CONTROL__STATE__RUNNING
#define PAUSED CONTROL__STATE__PAUSED

TestSuite(timers, .timeout = 10);

static const struct {
    const char *name;
    struct record record;
    struct timer_context context;
    struct timer expected;
} cases[] = {
    { "a deadline kills",
      { .state = RUNNING, .deadline_ms = 9000 },
      .expected = { 9000, KILL, "timeout" } },
    { "or pauses",
      { .state = RUNNING, .deadline_ms = 9000, .policy.on_deadline = PAUSE_DISK },
      .expected = { 9000, PAUSE_DISK, "timeout" } },
    { "idleness counts from the last activity",
      { .state = RUNNING,
        .deadline_ms = 9000,
        .policy = { .idle_timeout_s = 2, .on_idle = PAUSE } },
      { .active_ms = 5000 },
      { 7000, PAUSE, "idle" } },
    { "activity does not move a deadline",
      { .state = RUNNING, .deadline_ms = 9000, .policy.idle_timeout_s = 2 },
      { .active_ms = 8000 },
      { 9000, KILL, "timeout" } },
    { "a tie goes to the pause",
      { .state = RUNNING,
        .deadline_ms = 7000,
        .policy = { .idle_timeout_s = 2, .on_idle = PAUSE } },
      { .active_ms = 5000 },
      { 7000, PAUSE, "idle" } },
    { "but not against the lifetime",
      { .state = RUNNING,
        .deadline_ms = 9000,
        .started_ms = 1000,
        .policy = { .max_lifetime_s = 8, .on_deadline = PAUSE } },
      .expected = { 9000, KILL, "lifetime" } },
    { "a paused sandbox has no deadline and is never idle",
      { .state = PAUSED, .deadline_ms = 9000, .policy.idle_timeout_s = 1 },
      .expected = { TIMER_NEVER } },
    { "retention counts from the pause",
      { .state = PAUSED, .changed_ms = 4000, .policy.paused_retention_s = 3 },
      .expected = { 7000, KILL, "retention" } },
    { "the lifetime runs while paused",
      { .state = PAUSED, .policy = { .paused_retention_s = 30, .max_lifetime_s = 5 } },
      .expected = { 5000, KILL, "lifetime" } },
    { "an owed pause waits out its delay",
      { .state = PAUSED, .changed_ms = 4000, .owed_pause = PAUSE },
      { .pause_after_ms = 6000 },
      { 6000, PAUSE } },
    { "a kill does not",
      { .state = RUNNING, .deadline_ms = 5000 },
      { .pause_after_ms = 6000 },
      { 5000, KILL, "timeout" } },
    { "a pending operation defers all but the lifetime",
      { .state = RUNNING, .deadline_ms = 1000, .policy.max_lifetime_s = 5 },
      { .only_lifetime = true },
      { 5000, KILL, "lifetime" } },
    { "the longest limit does not overflow",
      { .state = RUNNING, .policy.idle_timeout_s = UINT32_MAX },
      .expected = { UINT32_MAX * INT64_C(1000), KILL, "idle" } },
    { "a kept sandbox is paused at its deadline",
      { .state = RUNNING, .deadline_ms = 9000, .policy.kept = true },
      .expected = { 9000, PAUSE, "timeout" } },
    { "and when idle",
      { .state = RUNNING, .policy = { .idle_timeout_s = 2, .kept = true } },
      .expected = { 2000, PAUSE, "idle" } },
    { "and at the end of its lifetime",
      { .state = RUNNING, .deadline_ms = 9000, .policy = { .max_lifetime_s = 5, .kept = true } },
      .expected = { 5000, PAUSE, "lifetime" } },
    { "after which it can be resumed",
      { .state = RUNNING,
        .changed_ms = 6000,
        .deadline_ms = 9000,
        .policy = { .max_lifetime_s = 5, .kept = true } },
      .expected = { 9000, PAUSE, "timeout" } },
    { "paused, it stays for ever",
      { .state = PAUSED, .policy = { .paused_retention_s = 3, .max_lifetime_s = 5, .kept = true } },
      .expected = { TIMER_NEVER } },
    { "a tombstone has no timers",
      { .state = CONTROL__STATE__ENDED, .deadline_ms = 1, .policy.max_lifetime_s = 1 },
      .expected = { TIMER_NEVER } },
};

Test(timers, the_first_to_run_out_decides)
{
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct timer timer = timers_next(&cases[i].record, &cases[i].context);
        const struct timer *expected = &cases[i].expected;
        cr_expect_eq(timer.due_ms, expected->due_ms, "%s", cases[i].name);
        cr_expect_eq(timer.action, expected->action, "%s", cases[i].name);
        if (expected->reason)
            cr_expect_str_eq(timer.reason, expected->reason, "%s", cases[i].name);
    }
}

Test(timers, a_timeout_moves_the_deadline_both_ways_and_at_least_only_extends)
{
    struct record record = { .deadline_ms = 60000 };
    struct error err;
    Control__Retime retime = CONTROL__RETIME__INIT;
    retime.deadline_case = CONTROL__RETIME__DEADLINE_AT_LEAST_S;
    retime.at_least_s = 10;
    cr_assert_eq(timers_change(&record, &retime, 1000, &err), 0);
    cr_expect_eq(record.deadline_ms, 60000);

    retime.deadline_case = CONTROL__RETIME__DEADLINE_TIMEOUT_S;
    cr_assert_eq(timers_change(&record, &retime, 1000, &err), 0);
    cr_expect_eq(record.deadline_ms, 11000);

    timers_extend(&record, 20, 1000);
    cr_expect_eq(record.deadline_ms, 21000);
    timers_restart(&record, 0, 50000);
    cr_expect_eq(record.deadline_ms, 70000);
}

Test(timers, nothing_but_a_timeout_adds_a_deadline)
{
    struct record record = { .policy.idle_timeout_s = 5 };
    timers_extend(&record, 20, 1000);
    timers_restart(&record, 20, 1000);
    cr_expect_eq(record.deadline_ms, 0);
}

Test(timers, a_change_that_is_refused_changes_nothing)
{
    struct record record = { .deadline_ms = 60000 };
    struct error err;
    Control__Retime retime = CONTROL__RETIME__INIT;
    retime.waking_case = CONTROL__RETIME__WAKING_AUTO_RESUME;
    retime.auto_resume = true;
    retime.deadline_case = CONTROL__RETIME__DEADLINE_TIMEOUT_S;
    cr_assert_eq(timers_change(&record, &retime, 1000, &err), -1, "no timer would be left");
    cr_expect_eq(err.code, ERR_INVALID);

    retime.timeout_s = 5;
    retime.idle_action_case = CONTROL__RETIME__IDLE_ACTION_ON_IDLE;
    retime.on_idle = 77;
    cr_assert_eq(timers_change(&record, &retime, 1000, &err), -1, "the action is unknown");
    cr_expect_eq(record.deadline_ms, 60000);
    cr_expect_not(record.policy.auto_resume);
}

Test(timers, failed_pauses_are_retried_ever_more_slowly_up_to_a_bound)
{
    cr_expect_eq(timers_retry_delay_ms(1), 2000);
    cr_expect_eq(timers_retry_delay_ms(3), 8000);
    cr_expect_eq(timers_retry_delay_ms(UINT32_MAX), 120000);
}
