/* A build's log, as it reaches the journal. */
#include "base/fd.h"
#include "build/transcript.h"
#include "scratch.h"

static int dir;
static struct transcript transcript = { .sandbox_id = "build" };
static uint64_t cursor;
static struct arena arena;
static struct error err;

static void begin(void)
{
    scratch_begin();
    dir = open(".", O_DIRECTORY | O_CLOEXEC);
    transcript.journal = journal_open(dir, &err);
    cr_assert(transcript.journal, "%s", err.message);
}

static void end(void)
{
    transcript_release(&transcript);
    journal_close(transcript.journal);
    fd_release(&dir);
    arena_release(&arena);
    scratch_end();
}

TestSuite(transcript, .init = begin, .fini = end, .timeout = 60);

static void print(const char *text)
{
    transcript_print(&transcript, 0, (struct bytes){ text, strlen(text) });
}

/* The lines that were sent since the last call, each with a line break. */
static const char *sent(void)
{
    auto_buffer struct buffer text = { 0 };
    while (cursor < journal_end(transcript.journal)) {
        const Control__Journal *news = journal_poll(transcript.journal, 0, cursor, 0, &arena);
        for (size_t i = 0; i < news->n_entries; i++, cursor++) {
            const Control__BuildLog *log = news->entries[i]->build->log;
            for (size_t j = 0; j < log->n_lines; j++)
                buffer_printf(&text, "%s\n", log->lines[j]->message);
        }
    }
    return arena_strdup(&arena, buffer_text(&text));
}

Test(transcript, output_cannot_steer_a_terminal)
{
    static const char *const cases[][2] = {
        { "\033[1;31mred\033[0m\tcafé\a\n", "red\tcafé\n" },
        { "10%\r100%\r\n", "10%\n100%\n" },
        { "\xc2\x9bJ\n", "J\n" },
        { "\xc2\001\x9bJ\n", "\uFFFD\uFFFDJ\n" },
        { "\xc2\033[m\x9bJ\n", "\uFFFD\uFFFDJ\n" },
        { "\033[é\n", "é\n" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        print(cases[i][0]);
        cr_expect_str_eq(sent(), cases[i][1], "case %zu", i);
    }
}

Test(transcript, the_log_is_cut_past_4_mib_but_for_a_failures_last_lines)
{
    /* With the 100 bytes that each line counts for, this is 1 KiB. */
    const char *line = arena_printf(&arena, "%0924d\n", 0);
    for (size_t i = 0; i < 4 * KIB; i++)
        print(line);
    cr_assert_eq(strlen(sent()), 4 * KIB * strlen(line));

    print("one more\nleft out\n");
    cr_expect_str_eq(sent(), "one more\nThe log is full: further output of commands is left out\n");
    transcript_begin(&transcript, "2");
    transcript_say(&transcript, "info", "the next step");
    print("why it failed");
    auto_buffer struct buffer tail = { 0 };
    transcript_tail(&transcript, &tail);
    cr_expect_str_eq(buffer_text(&tail), "\nwhy it failed");
    cr_expect_str_eq(sent(), "the next step\n");
}
