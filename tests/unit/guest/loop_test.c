#include <criterion/criterion.h>
#include <sys/eventfd.h>

#include "loop.h"

static int rounds;

static void on_slow_timer(struct timer *timer)
{
    cr_assert_lt(++rounds, 100, "the source never got its turn");
    timer_start(timer, 1);
    clock_sleep_ms(2);
}

static void on_ready(struct source *source, UNUSED uint32_t events)
{
    loop_stop(source->loop);
}

Test(loop, timers_that_are_always_due_starve_no_source)
{
    struct loop loop;
    struct source source;
    struct timer timer;
    struct error err;

    cr_assert_eq(loop_init(&loop, &err), 0);
    source_init(&source, &loop, eventfd(1, EFD_CLOEXEC), on_ready);
    source_want(&source, EPOLLIN);
    timer_init(&timer, &loop, on_slow_timer);
    timer_start(&timer, 0);
    cr_expect_eq(loop_run(&loop, &err), 0);
    cr_expect_eq(rounds, 1);
}
