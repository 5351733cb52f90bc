#include <criterion/criterion.h>
#include <sys/eventfd.h>
#include <unistd.h>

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
    loop_release(&loop);
}

static void on_unexpected(UNUSED struct source *source, UNUSED uint32_t events)
{
    cr_assert_fail("an event reached the wrong source");
}

Test(loop, an_event_for_a_forgotten_descriptor_reaches_nobody_and_does_not_come_again)
{
    struct loop loop;
    struct source forgotten, heir, other;
    struct error err;

    cr_assert_eq(loop_init(&loop, &err), 0);
    source_init(&forgotten, &loop, eventfd(1, EFD_CLOEXEC), on_unexpected);
    source_want(&forgotten, EPOLLIN);

    /* While a copy is open, Linux goes on reporting a descriptor that has been replaced. */
    auto_fd int copy = dup(forgotten.fd);
    auto_fd int quiet = eventfd(0, EFD_CLOEXEC);
    cr_assert(copy >= 0 && dup2(quiet, forgotten.fd) >= 0);
    source_want(&forgotten, 0);
    source_init(&heir, &loop, forgotten.fd, on_unexpected);
    source_want(&heir, EPOLLIN);

    source_init(&other, &loop, eventfd(1, EFD_CLOEXEC), on_ready);
    source_want(&other, EPOLLIN);
    cr_expect_eq(loop_run(&loop, &err), 0);
    source_close(&other);
    cr_expect_eq(epoll_wait(loop.epoll, &(struct epoll_event){ 0 }, 1, 0), 0);
    loop_release(&loop);
}
