#include <signal.h>
#include <unistd.h>

#include "client.h"

GUEST_SUITE(jobs);

/* Ways to slip out of a job, each ending in a `sleep 999`. It says `ready` once all four run. */
#define ESCAPES                                                                                    \
    "sleep 999 & (setsid sleep 999 &); (ulimit -m 1000; setsid -w sleep 999; :) &"                 \
    "(sudo setsid -f env -i sleep 999 &);"                                                         \
    "until [ $(pgrep -cfx 'sleep 999') = 4 ]; do sleep 0.01; done; echo ready; wait"

Test(jobs, output_and_exit_code_arrive)
{
    struct transcript *ran = run(NEW(Start, start, BASH("printf 'a\\0b'; printf e >&2; exit 3")));

    cr_expect(ran->streams[0].len == 3 && memcmp(stdout_of(ran), "a\0b", 3) == 0);
    cr_expect_str_eq(stderr_of(ran), "e");
    cr_expect(ran->first->pid > 1 && !ran->first->exit);
    cr_expect(ran->last->exit->code == 3 && ran->last->exit->cause == GUEST__CAUSE__EXITED);
    cr_expect_not(ran->last->exit->output_open);
}

Test(jobs, user_folder_and_environment_layers)
{
    struct transcript *ran =
        run(NEW(Start, start, BASH("echo $A $B $HOME $USER $PWD $(id -G) $(umask) $(nice)"),
                .user = "user", .n_base_env = 2, .base_env = (char *[]){ "A=1", "B=1" }, .n_env = 1,
                .env = (char *[]){ "B=2" }));

    cr_expect_str_eq(stdout_of(ran), "1 2 /home/user user /home/user 1000 27 0022 0\n");
    cr_expect_str_eq(stdout_of(run(NEW(Start, start, BASH("pwd"), .user = "user", .cwd = "~/.."))),
                     "/home\n");
    cr_expect_str_eq(stdout_of(run(NEW(Start, start, BASH("pwd"), .user = "other"))), "/\n");
    cr_expect_str_eq(stdout_of(run(NEW(Start, start, BASH("id -u; id -G"), .user = "77:sudo"))),
                     "77\n27\n");
}

Test(jobs, accounts_that_are_commented_out_do_not_count)
{
    static const char users[] =
        "#old:x:1000:1000::/tmp:/bin/sh\n"
        "+::1000:0:::\n"
        "  user:x:1000:1000::/home/user:/bin/bash\n";
    static const char groups[] = " #sudo:x:27:user\nstaff:x:50:other,user\n";

    call_ok(client, NEW(Write, write, "/etc/passwd", .data = binary_of_text(users)));
    call_ok(client, NEW(Write, write, "/etc/group", .data = binary_of_text(groups)));
    for (char *const *user = (char *[]){ "1000", "user", NULL }; *user; user++)
        cr_expect_str_eq(
            stdout_of(run(NEW(Start, start, BASH("echo $USER $HOME $(id -G)"), .user = *user))),
            "user /home/user 1000 50\n");
}

Test(jobs, nothing_of_the_guest_is_inherited)
{
    expect_output("ls /proc/self/fd | xargs", "0 1 2 3\n");
    expect_output("yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n");
    expect_output("echo reopened > /dev/stderr", "reopened\n");
}

Test(jobs, a_bad_start_names_its_cause_and_leaves_no_job)
{
    expect_fault(call(client, NEW(Start, start, .id = "a", BASH(":"), .user = "nemo")),
                 ERR_UNAUTHENTICATED, "invalid username: 'nemo'");
    expect_fault(call(client, NEW(Start, start, .id = "a", BASH(":"), .user = "4294967295")),
                 ERR_UNAUTHENTICATED, "invalid username");
    expect_fault(call(client, NEW(Start, start, .id = "a", BASH(":"), .cwd = "/missing")),
                 ERR_INVALID, "cwd '/missing' does not exist");
    expect_fault(
        call(client, NEW(Start, start, .id = "a", .n_argv = 1, .argv = (char *[]){ "nil" })),
        ERR_INVALID, "nil: command not found");
    expect_fault(call(client, NEW(Start, start, .id = "a", .n_argv = 1,
                                  .argv = (char *[]){ "/etc/passwd" })),
                 ERR_INVALID, "Permission denied");
    expect_fault(
        call(client, NEW(Start, start, .id = "a", BASH(":"), .n_env = 1, .env = (char *[]){ "X" })),
        ERR_INVALID, "'X'");
    expect_fault(call(client, NEW(Start, start, .id = "a")), ERR_INVALID, "empty");
    expect_fault(call(client, NEW(Start, start, BASH(":"))), ERR_INVALID, "id");
    cr_expect_not(call_ok(client, NEW(ListJobs, list_jobs, .include_ended = true))->more);
}

Test(jobs, a_repeated_start_runs_once)
{
    for (int i = 0; i < 2; i++)
        cr_expect_str_eq(
            stdout_of(run(NEW(Start, start, .id = "once", BASH("echo x >> /tmp/n; cat /tmp/n")))),
            "x\n");
    expect_output("cat /tmp/n", "x\n");
}

Test(jobs, a_background_child_outlives_its_job_and_can_write)
{
    struct transcript *ran =
        run(NEW(Start, start, .id = "parent", .timeout_ms = 60000,
                BASH("mkfifo -m666 /tmp/go /tmp/done; (read < /tmp/go; head -c 3000000 /dev/zero &&"
                     "echo wrote > /tmp/done; exec sleep 999) & echo ok")));

    cr_expect_str_eq(stdout_of(ran), "ok\n");
    cr_expect(ran->last->exit->output_open);
    expect_output("echo > /tmp/go; cat /tmp/done", "wrote\n");

    expect_fault(call(client, NEW(Signal, signal, BY_PID(ran->last->pid), SIGKILL)), ERR_NOT_FOUND,
                 "not found");
    call_ok(client, NEW(Signal, signal, BY_ID("parent"), SIGKILL));
    expect_output("pgrep -cu root -x 'sleep|bash'", "0\n");
    cr_expect(job_now("parent")->exit->cause == GUEST__CAUSE__EXITED);
}

Test(jobs, a_kill_takes_the_whole_tree_and_no_other)
{
    struct transcript *transcript = transcript_new();
    int reader = connect_as(false);

    call_ok(client, NEW(Start, start, .id = "bystander", BASH("sleep 998")));
    post(reader, NEW(Start, start, .id = "tree", BASH(ESCAPES), .user = "user", .attach = true));
    transcript_await(transcript, reader, "ready");
    call_ok(client, NEW(Signal, signal, BY_PID(transcript->first->pid), SIGKILL));

    cr_expect_not_null(job_now("tree")->exit);
    expect_output("pgrep -a sleep | cut -d' ' -f2-", "sleep 998\n");
    const Guest__Exit *exit = transcript_finish(transcript, reader)->last->exit;
    cr_expect(exit->cause == GUEST__CAUSE__SIGNALED && exit->signal == SIGKILL &&
              exit->code == 137);
}

Test(jobs, a_timeout_takes_the_whole_tree)
{
    struct transcript *ran =
        run(NEW(Start, start, BASH(ESCAPES), .user = "user", .timeout_ms = 500));

    cr_expect(ran->last->exit->cause == GUEST__CAUSE__TIMED_OUT);
    cr_expect(strstr(ran->last->exit->detail, "0.5 s"));
    expect_output("pgrep -c sleep", "0\n");
}

Test(jobs, other_signals_can_be_caught)
{
    struct transcript *transcript = transcript_new();
    int reader = connect_as(false);

    post(reader, NEW(Start, start, .id = "a", .tag = "t", .attach = true, .open_input = true,
                     BASH("trap 'exit 7' TERM; echo ready; while :; do read -t 0.1; done")));
    transcript_await(transcript, reader, "ready");
    expect_fault(call(client, NEW(Signal, signal, BY_TAG("t"), 99)), ERR_INVALID, "99");
    call_ok(client, NEW(Signal, signal, BY_TAG("t"), SIGTERM));
    cr_expect_eq(transcript_finish(transcript, reader)->last->exit->code, 7);
}

Test(jobs, orphans_are_reaped_and_the_guest_ignores_signals)
{
    expect_output(
        "pid=$( (sleep 0.05 >&- & echo $!) ); sudo kill -TERM 1; sudo kill -HUP 1;"
        "while [ -e /proc/$pid ]; do sleep 0.01; done; echo gone",
        "gone\n");
}

Test(jobs, list_shows_running_commands_without_the_base_environment)
{
    run(NEW(Start, start, BASH(":")));
    call_ok(client,
            NEW(Start, start, .id = "a", .tag = "t", BASH("sleep 99"), .n_env = 1,
                .env = (char *[]){ "A=1" }, .n_base_env = 1, .base_env = (char *[]){ "B=2" }));

    const Guest__Job *job = call_ok(client, NEW(ListJobs, list_jobs))->job;
    cr_expect_str_eq(job->tag, "t");
    cr_expect_str_eq(job->command->argv[2], "sleep 99");
    cr_expect(job->command->n_env == 1 && text_equal(job->command->env[0], "A=1"));
    cr_expect_not(receive(client)->more);
}

static const Guest__Reply *send_input(char *sender, uint64_t offset, const char *text, bool close)
{
    return call(client, NEW(Input, input, BY_ID("a"), binary_of_text(text), close, sender, offset));
}

Test(jobs, retried_input_is_never_repeated)
{
    call_ok(client, NEW(Start, start, .id = "a", BASH("cat"), .open_input = true));
    cr_expect_null(send_input("one", 0, "abc", false)->fault);
    cr_expect_null(send_input("two", 0, "-", false)->fault);
    cr_expect_null(send_input("one", 0, "abcde", false)->fault);
    expect_fault(send_input("one", 9, "x", false), ERR_INVALID, "offset 9");
    cr_expect_null(send_input("one", 5, "f", true)->fault);

    cr_expect_str_eq(stdout_of(attach(NEW(Attach, attach, BY_ID("a"), .follow = true))), "abc-def");
    cr_expect_null(send_input("one", 5, "f", true)->fault);
    expect_fault(send_input("", 0, "late", false), ERR_CONFLICT, "not open");
}

Test(jobs, much_input_waits_for_the_job)
{
    ProtobufCBinaryData block = { 200000, arena_alloc(&test_arena, 200000) };

    call_ok(client, NEW(Start, start, .id = "a", BASH("sleep 0.2; wc -c"), .open_input = true));
    for (int i = 1; i <= 100; i++)
        call_ok(client, NEW(Input, input, BY_ID("a"), block, .close = i == 100));
    cr_expect_str_eq(stdout_of(attach(NEW(Attach, attach, BY_ID("a"), .follow = true))),
                     "20000000\n");
}

Test(jobs, a_terminal_has_a_size_and_job_control)
{
    struct transcript *transcript = transcript_new();
    int reader = connect_as(false);

    post(reader, NEW(Start, start, .id = "a", .user = "user", .attach = true,
                     .terminal = NEW(Size, size, 80, 24),
                     BASH("stty size </dev/tty; read; echo $(stty size) >&2; exec sleep 99")));
    transcript_await(transcript, reader, "24 80\r\n");
    call_ok(client, NEW(Resize, resize, BY_ID("a"), NEW(Size, size, 100, 50)));
    send_input("", 0, "\n", false);
    transcript_await(transcript, reader, "50 100\r\n");
    expect_fault(send_input("", 0, "", true), ERR_INVALID, "Ctrl-D");
    send_input("", 0, "\x03", false);
    cr_expect_eq(transcript_finish(transcript, reader)->last->exit->signal, SIGINT);
}

Test(jobs, quick_commands_lose_nothing_and_old_ones_are_forgotten)
{
    for (int i = 0; i < 1100; i++) {
        char *text = arena_printf(&test_arena, "%d", i);
        struct transcript *ran =
            run(NEW(Start, start, .id = text, .n_argv = 2, .argv = (char *[]){ "printf", text },
                    .terminal = i % 10 ? NULL : NEW(Size, size, 80, 24)));
        if (!text_equal(stdout_of(ran), text))
            cr_assert_fail("command %d printed [%s]", i, stdout_of(ran));
    }
    expect_fault(call(client, NEW(Attach, attach, BY_ID("0"))), ERR_NOT_FOUND, "job 0");
    cr_expect_str_eq(stdout_of(attach(NEW(Attach, attach, BY_ID("100")))), "100");
    expect_output("[ $(sudo ls /proc/1/fd | wc -l) -lt 30 ] && echo few", "few\n");
}
