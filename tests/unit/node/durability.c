/* Records and the journal, on a real disk, with writes torn as a crash would tear them. */
#include <criterion/criterion.h>
#include <unistd.h>

#include "agent/journal.h"
#include "agent/record.h"
#include "agent/slots.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "record.pb-c.h"

static char path[] = "/tmp/paddock-durability-XXXXXX";
static int dir;
static struct arena arena;
static struct error err;

static void make_folder(void)
{
    cr_assert(mkdtemp(path));
    dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void remove_folder(void)
{
    arena_release(&arena);
    fd_release(&dir);
    file_remove_tree(path, &err);
}

TestSuite(durability, .init = make_folder, .fini = remove_folder, .timeout = 60);

static void spoil(const char *name, off_t offset)
{
    auto_fd int fd = openat(dir, name, O_WRONLY | O_CLOEXEC);
    cr_assert_eq(pwrite(fd, "\xff\xff\xff", 3, offset), 3);
}

static void store(const char *text)
{
    cr_assert_eq(slots_write(dir, "value", (struct bytes){ text, strlen(text) }, &err), 0);
}

static const char *stored(void)
{
    struct bytes value;
    return slots_read(dir, "value", &arena, &value, &err) == 0 ? value.data : err.message;
}

Test(durability, a_torn_write_leaves_the_value_before_it)
{
    store("first");
    store("second");
    store("third");
    cr_expect_str_eq(stored(), "third");
    spoil("value", 30);
    cr_expect_str_eq(stored(), "second");
    store("fourth");
    cr_expect_str_eq(stored(), "fourth");
}

Test(durability, a_torn_first_write_is_no_value_but_two_bad_slots_are_damage)
{
    store("first");
    spoil("value", 30);
    cr_expect_str_eq(stored(), "value was never written in full");
    store("first");
    store("second");
    spoil("value", 30);
    spoil("value", 4096 + 30);
    cr_expect_str_eq(stored(), "value is damaged");
}

static void keep_record(const struct record *record, void *copy)
{
    struct record *kept = copy;
    *kept = *record;
    kept->egress = record->egress ? message_copy(&arena, &record->egress->base) : NULL;
}

Test(durability, a_value_may_outgrow_its_slot)
{
    static char large[20000];
    memset(large, 'x', sizeof large - 1);
    const char *const values[] = { "small", large, "after", large, "last" };
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        struct bytes value = { values[i], strlen(values[i]) };
        cr_assert_eq(slots_write(dir, "value", value, &err), 0, "%s", err.message);
        cr_assert_eq(slots_read(dir, "value", &arena, &value, &err), 0, "%s", err.message);
        cr_assert_str_eq(value.data, values[i]);
    }
}

Test(durability, a_record_comes_back_whole)
{
    Control__Egress egress = CONTROL__EGRESS__INIT;
    egress.off = true;
    struct record record = {
        .id = "abc",
        .generation = 2,
        .revision = 3,
        .state = CONTROL__STATE__PAUSED,
        .runtime = "gvisor",
        .policy = { 4, 5, 6, CONTROL__EXPIRY__PAUSE, CONTROL__EXPIRY__PAUSE_DISK, true },
        .deadline_ms = 7,
        .changed_ms = 8,
        .frozen = true,
        .resources = { 9, 10, 11, 12 },
        .egress = &egress,
        .timeout_s = 13,
        .started_ms = 14,
        .instance_id = "machine",
        .image_id = "pause-image",
        .owed_pause = CONTROL__EXPIRY__PAUSE,
        .is_unreported = true,
        .operation_id = 15,
        .outcome.code = ERR_NO_SPACE,
    };
    memset(record.detail, 'd', sizeof record.detail - 1);
    memset(record.outcome.message, 'm', sizeof record.outcome.message - 1);
    cr_assert_eq(record_write(dir, &record, &err), 0, "%s", err.message);

    struct record copy;
    cr_assert_eq(record_for_each(dir, keep_record, &copy, &err), 0, "%s", err.message);
    struct bytes status = message_pack(&arena, &record_status(&record, &arena)->base);
    cr_expect_arr_eq(message_pack(&arena, &record_status(&copy, &arena)->base).data, status.data,
                     status.len);
    cr_expect_arr_eq(&copy.resources, &record.resources, sizeof record.resources);
    cr_expect(copy.egress->off && copy.is_unreported);
    cr_expect(copy.timeout_s == 13 && copy.started_ms == 14 && copy.operation_id == 15);
    cr_expect_str_eq(copy.instance_id, "machine");
    cr_expect_str_eq(copy.image_id, "pause-image");
    cr_expect_eq(copy.owed_pause, CONTROL__EXPIRY__PAUSE);
    cr_expect_eq(copy.outcome.code, ERR_NO_SPACE);
    cr_expect_str_eq(copy.outcome.message, record.outcome.message);
}

Test(durability, a_record_of_a_newer_format_is_refused_and_kept)
{
    Record__Sandbox newer = RECORD__SANDBOX__INIT;
    newer.format = RECORD_FORMAT + 1;
    cr_assert_eq(slots_write(dir, "abc", message_pack(&arena, &newer.base), &err), 0);

    struct record copy;
    cr_assert_eq(record_for_each(dir, keep_record, &copy, &err), -1);
    cr_expect(strstr(err.message, "abc has format 2"), "%s", err.message);
    cr_expect_eq(faccessat(dir, "abc", F_OK, 0), 0);
}

static struct journal *reopen(struct journal *journal)
{
    journal_close(journal);
    journal = journal_open(dir, &err);
    cr_assert(journal, "%s", err.message);
    return journal;
}

static void note(struct journal *journal, const char *message)
{
    journal_add_notice(journal, "abc", "info", "test", message);
}

/* The entries after `cursor`, as "number:message ...". */
static const char *entries_after(struct journal *journal, uint64_t cursor)
{
    const Control__Journal *got =
        journal_poll(journal, journal_take_turn(journal), cursor, deadline_in(0), &arena);
    const char *text = "";
    for (size_t i = 0; i < got->n_entries; i++) {
        const Control__Entry *entry = got->entries[i];
        bool is_notice = entry->event_case == CONTROL__ENTRY__EVENT_NOTICE;
        text = arena_printf(&arena, "%s%zu:%s ", text, (size_t)entry->number,
                            is_notice ? entry->notice->message : "status");
    }
    return text;
}

Test(durability, entries_are_delivered_until_committed_and_a_torn_one_is_dropped)
{
    struct journal *journal = reopen(NULL);
    note(journal, "a");
    note(journal, "b");
    note(journal, "torn");
    auto_buffer struct buffer file = { 0 };
    cr_assert_eq(file_read(dir, "journal", 2 * MIB, &file, &err), 0);
    spoil("journal", (char *)memmem(file.data, file.len, "torn", 4) - file.data);

    journal = reopen(journal);
    cr_expect_str_eq(entries_after(journal, 0), "1:a 2:b ");
    note(journal, "c");
    cr_expect_str_eq(entries_after(journal, 1), "2:b 3:c ");
    cr_expect_str_eq(entries_after(journal, 3), "");
    journal_close(journal);
}

Test(durability, numbers_rise_on_when_the_file_starts_over)
{
    struct journal *journal = reopen(NULL);
    for (int i = 0; i < JOURNAL_MAX_BACKLOG; i++)
        note(journal, "filler");
    cr_expect_str_eq(entries_after(journal, JOURNAL_MAX_BACKLOG), "");

    journal = reopen(journal);
    cr_expect_eq(journal_end(journal), JOURNAL_MAX_BACKLOG);
    note(journal, "filler");
    journal = reopen(journal);
    cr_expect_str_eq(entries_after(journal, 0), "10001:filler ");
    journal_close(journal);
}

Test(durability, a_backlog_sheds_notices_but_no_status)
{
    struct journal *journal = reopen(NULL);
    for (int i = 0; i < JOURNAL_MAX_BACKLOG + 5; i++)
        note(journal, "filler");
    journal_add_status(journal, record_status(&(struct record){ .id = "abc" }, &arena));
    cr_expect_str_eq(entries_after(journal, JOURNAL_MAX_BACKLOG), "10001:status ");
    journal_close(journal);
}

Test(durability, a_database_that_is_ahead_misses_no_entry)
{
    struct journal *journal = reopen(NULL);
    note(journal, "a");
    note(journal, "b");
    cr_expect_str_eq(entries_after(journal, 40), "41:a 42:b ");
    journal = reopen(journal);
    cr_expect_str_eq(entries_after(journal, 40), "41:a 42:b ");
    journal_close(journal);
}
