/* The hogs are bounded, so that a guest which fails to stop them does the host no harm. */
#include "client.h"

GUEST_SUITE(limits);

#define HOG "python3 -c 'import time; x = b\"x\" * (200 << 20); time.sleep(99)'"

static int set_limits(void)
{
    int node = connect_as(true);

    call_ok(node, NEW(Configure, configure, .limits = NEW(Limits, limits, 128 * MIB, 64)));
    call_ok(client, NEW(Start, start, .id = "bystander", BASH("sleep 998")));
    post(node, NEW(Notices, notices, .wait = true));
    return node;
}

static void expect_only_victim(int node, Guest__Cause cause, const char *explanation)
{
    const Guest__NoticeList *list = receive(node)->notice_list;

    cr_assert_eq(list->n_notices, 1);
    cr_expect(list->notices[0]->cause == cause && text_equal(list->notices[0]->job_id, "hog"));
    cr_expect(strstr(list->notices[0]->message, explanation), "%s", list->notices[0]->message);
    call_ok(client, NEW(Signal, signal, BY_ID("hog"), 9)); /* waits until the kill is complete */
    expect_output("pgrep -a 'sleep|python' | cut -d' ' -f2-", "sleep 998\n");
    cr_expect_eq(
        call_ok(node, NEW(Notices, notices, list->notices[0]->number))->notice_list->n_notices, 0);
}

Test(limits, a_memory_hog_is_killed_and_told_why)
{
    int node = set_limits();
    const Guest__Exit *exit =
        run(NEW(Start, start, .id = "hog", BASH(HOG "; sleep 99")))->last->exit;

    cr_expect(exit->cause == GUEST__CAUSE__OUT_OF_MEMORY && strstr(exit->detail, "128 MiB"));
    expect_only_victim(node, GUEST__CAUSE__OUT_OF_MEMORY, "out of memory");
}

Test(limits, a_hog_left_behind_is_killed_too)
{
    int node = set_limits();

    run(NEW(Start, start, .id = "hog", BASH("setsid -f " HOG " >&- 2>&-")));
    expect_only_victim(node, GUEST__CAUSE__OUT_OF_MEMORY, "out of memory");
}

Test(limits, memory_that_forks_share_counts_once)
{
    set_limits();
    expect_output(
        "python3 -c 'import os, time; x = b\"x\" * (50 << 20); os.fork(); os.fork();"
        "time.sleep(0.5)'; echo $?",
        "0\n");
}

Test(limits, a_fork_bomb_is_killed_and_told_why)
{
    int node = set_limits();
    struct transcript *ran = run(NEW(Start, start, .id = "hog",
                                     BASH("f() { if [ $1 -lt 7 ]; then f $(($1+1)) & f $(($1+1)) & "
                                          "fi; setsid -f sleep 99; }; f 0; sleep 99")));

    cr_expect_eq(ran->last->exit->cause, GUEST__CAUSE__PROCESS_LIMIT);
    expect_only_victim(node, GUEST__CAUSE__PROCESS_LIMIT, "64 processes");
}

Test(limits, an_idle_guest_never_wakes)
{
    static const char wakes[] = "grep ^voluntary_ctxt /proc/1/status | tr -dc 0-9";
    int node = connect_as(true);

    call_ok(node, NEW(Configure, configure, .limits = NEW(Limits, limits, 32 * MIB, 16)));
    long before = strtol(shell(wakes), NULL, 10);
    clock_sleep_ms(1000); /* a hundred checks, if it went on polling */
    cr_expect_lt(strtol(shell(wakes), NULL, 10) - before, 50);
}
