#include <unistd.h>

#include "client.h"

GUEST_SUITE(output);

#define COUNT_UP "seq 1000000"
enum {
    COUNT_UP_LEN = 6888896
};

static bool is_count_up(const struct buffer *text, long lines)
{
    char *cursor = text->data;

    for (long line = 1; line <= lines; line++)
        if (strtol(cursor, &cursor, 10) != line || *cursor++ != '\n')
            return false;
    return cursor == text->data + text->len;
}

static int start_reading(char *script, struct transcript *transcript)
{
    int fd = connect_as(false);

    post(fd, NEW(Start, start, .id = "a", BASH(script), .attach = true));
    transcript_await(transcript, fd, "1\n");
    return fd;
}

static void await_end(void)
{
    while (!job_now("a")->exit)
        clock_sleep_ms(10);
}

Test(output, fifty_megabytes_arrive_exactly)
{
    struct transcript *ran = run(NEW(Start, start, BASH("seq 6500000 & " COUNT_UP " >&2; wait")));

    cr_expect(is_count_up(&ran->streams[0], 6500000));
    cr_expect(is_count_up(&ran->streams[1], 1000000));
    cr_expect_eq(ran->cut, 0);
}

Test(output, a_late_reader_gets_the_tail_and_is_told_what_was_cut)
{
    call_ok(client, NEW(Start, start, .id = "a", BASH(COUNT_UP "; exit 4")));
    await_end();

    struct transcript *late = attach(NEW(Attach, attach, BY_ID("a"), .follow = true));
    cr_expect_eq(late->streams[0].len, MIB);
    cr_expect_eq(late->cut, COUNT_UP_LEN - MIB);
    cr_expect(text_ends_with(stdout_of(late), "\n1000000\n"));
    cr_expect_eq(late->last->exit->code, 4);
    expect_fault(call(client, NEW(Attach, attach, BY_ID("a"), .stderr_offset = 1)), ERR_INVALID,
                 "offset 1");
}

Test(output, a_broken_connection_holds_the_writer)
{
    struct transcript *transcript = transcript_new();

    close(start_reading(COUNT_UP, transcript));
    clock_sleep_ms(HOLD_MS / 10); /* long enough for an unheld job to run away */
    post(client, NEW(Attach, attach, BY_ID("a"), transcript->next_offset[0], .follow = true));
    cr_expect(is_count_up(&transcript_finish(transcript, client)->streams[0], 1000000));
}

Test(output, a_hold_does_not_last)
{
    int64_t earliest_end = deadline_in(HOLD_MS);

    close(start_reading(COUNT_UP, transcript_new()));
    await_end();
    cr_expect_geq(clock_steady_ms(), earliest_end);
}

Test(output, a_cancel_lets_the_job_run_on_and_frees_the_connection)
{
    struct transcript *transcript = transcript_new();
    int fd = start_reading(COUNT_UP, transcript);

    post(fd, NEW(Cancel, cancel));
    cr_expect_null(transcript_finish(transcript, fd)->last->exit);
    await_end();
    post(fd, NEW(Cancel, cancel));
    cr_expect_eq(call_ok(fd, NEW(Start, start, .id = "a"))->job->stdout_size, COUNT_UP_LEN);
}

Test(output, a_stalled_reader_blocks_no_other)
{
    struct transcript *stalled = transcript_new();
    int fd = start_reading("seq 4000000", stalled);
    struct transcript *fast = attach(NEW(Attach, attach, BY_ID("a"), .follow = true));

    cr_expect(is_count_up(&fast->streams[0], 4000000));
    transcript_finish(stalled, fd);
    cr_expect_gt(stalled->cut, 0);
    cr_expect_eq(stalled->cut + stalled->streams[0].len, fast->streams[0].len);
    cr_expect_not_null(stalled->last->exit);
}

Test(output, a_kill_cuts_nothing_from_a_stalled_reader)
{
    struct transcript *stalled = transcript_new();
    int fd = start_reading("seq inf", stalled);

    while (job_now("a")->stdout_size < 768 * KIB)
        clock_sleep_ms(5);
    call_ok(client, NEW(Signal, signal, BY_ID("a"), 9));
    transcript_finish(stalled, fd);
    cr_expect(stalled->cut == 0 && stalled->streams[0].len == stalled->last->stdout_size);
}

Test(output, from_now_skips_the_past)
{
    struct transcript *transcript = transcript_new();
    int fd = start_reading("mkfifo -m666 /tmp/go; echo 1; cat /tmp/go", transcript_new());

    post(fd, NEW(Cancel, cancel));
    transcript_finish(transcript_new(), fd);
    post(fd, NEW(Attach, attach, BY_ID("a"), .from_now = true, .follow = true));
    transcript_step(transcript, fd);
    shell("echo 2 > /tmp/go");
    cr_expect_str_eq(stdout_of(transcript_finish(transcript, fd)), "2\n");
}

Test(output, ended_jobs_share_a_budget)
{
    run(NEW(Start, start, .id = "a", BASH("seq 200000")));
    for (int i = 0; i < 9; i++)
        run(NEW(Start, start, BASH("seq 200000")));

    struct transcript *oldest = attach(NEW(Attach, attach, BY_ID("a")));
    cr_expect_eq(oldest->streams[0].len, 4096);
    cr_expect(text_ends_with(stdout_of(oldest), "\n200000\n"));
}
