/*
 * The file is a run of seals with rising numbers, in room claimed beforehand. Once the scheduler
 * has all of them, writing starts over at the top, and a second file keeps the number reached.
 */
#include "agent/journal.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "agent/seal.h"
#include "agent/slots.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"

#define LOG_NAME "journal"
#define FLOOR_NAME "journal-floor"
#define RESERVED_LEN MIB
#define REWIND_AFTER (256 * KIB)
#define ENOUGH_BYTES_PER_POLL (256 * KIB)
#define MAX_ENTRIES_PER_POLL 500

struct entry {
    struct entry *prev, *next;
    uint64_t number;
    size_t len;
    uint8_t packed[]; /* a control.Entry without its number */
};

struct journal {
    int dir, fd;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct entry *entries;
    size_t count;
    uint64_t end, committed, turn;
    off_t offset;
};

static void keep(struct journal *journal, uint64_t number, struct bytes packed)
{
    struct entry *entry = xmalloc(sizeof *entry + packed.len);
    *entry = (struct entry){ .number = number, .len = packed.len };
    memcpy(entry->packed, packed.data, packed.len);
    DL_APPEND(journal->entries, entry);
    journal->count++;
    journal->end = number;
}

static void drop_through(struct journal *journal, uint64_t number)
{
    while (journal->entries && journal->entries->number <= number) {
        auto_free struct entry *entry = journal->entries;
        DL_DELETE(journal->entries, entry);
        journal->count--;
    }
}

static int write_floor(struct journal *journal, struct error *err)
{
    uint64_t floor = htobe64(journal->end);
    return slots_write(journal->dir, FLOOR_NAME, (struct bytes){ &floor, sizeof floor }, err);
}

static int read_floor(struct journal *journal, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct bytes stored;
    if (slots_read(journal->dir, FLOOR_NAME, &arena, &stored, err) < 0)
        return err->code == ERR_NOT_FOUND ? write_floor(journal, err) : -1;
    if (stored.len != sizeof journal->end)
        return error_set(err, ERR_INTERNAL, "%s is damaged", FLOOR_NAME);
    memcpy(&journal->end, stored.data, stored.len);
    journal->committed = journal->end = be64toh(journal->end);
    return 0;
}

static int load(struct journal *journal, struct error *err)
{
    journal->fd = openat(journal->dir, LOG_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (journal->fd < 0 || (errno = posix_fallocate(journal->fd, 0, RESERVED_LEN)) != 0)
        return error_system(err, "open the journal");
    auto_buffer struct buffer file = { 0 };
    if (read_floor(journal, err) < 0 ||
        file_read(journal->dir, LOG_NAME, 1024 * MIB, &file, err) < 0)
        return -1;

    for (;;) {
        struct bytes rest = { file.data + journal->offset, file.len - journal->offset }, packed;
        uint64_t number;
        if (!seal_open(rest, &number, &packed) || number <= journal->end)
            return 0;
        keep(journal, number, packed);
        journal->offset += SEAL_OVERHEAD + packed.len;
    }
}

struct journal *journal_open(int dir, struct error *err)
{
    struct journal *journal = xmalloc(sizeof *journal);
    *journal = (struct journal){ .dir = dir, .lock = PTHREAD_MUTEX_INITIALIZER };
    deadline_cond_init(&journal->changed);
    if (load(journal, err) < 0) {
        journal_close(journal);
        return NULL;
    }
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    drop_through(journal, UINT64_MAX);
    fd_release(&journal->fd);
    free(journal);
}

static void append(struct journal *journal, struct bytes packed)
{
    keep(journal, journal->end + 1, packed);
    pthread_cond_broadcast(&journal->changed);

    auto_buffer struct buffer sealed = { 0 };
    seal_append(&sealed, journal->end, packed);
    errno = ENOSPC; /* what a short write means */
    if (pwrite(journal->fd, sealed.data, sealed.len, journal->offset) == (ssize_t)sealed.len)
        journal->offset += sealed.len;
    else
        log_error("write to the journal: %m");
}

static void add(struct journal *journal, Control__Entry *entry)
{
    auto_arena struct arena arena = { 0 };
    entry->time_ms = clock_unix_ms();
    struct bytes packed = message_pack(&arena, &entry->base);

    bool is_chatter = entry->event_case == CONTROL__ENTRY__EVENT_NOTICE ||
                      (entry->event_case == CONTROL__ENTRY__EVENT_BUILD &&
                       entry->build->news_case == CONTROL__BUILD_REPORT__NEWS_LOG);
    WITH_LOCK(&journal->lock);
    if (!is_chatter || journal->count < JOURNAL_MAX_BACKLOG)
        append(journal, packed);
}

void journal_add_status(struct journal *journal, const Control__Status *status)
{
    Control__Entry entry = CONTROL__ENTRY__INIT;
    entry.event_case = CONTROL__ENTRY__EVENT_STATUS;
    entry.status = (Control__Status *)status;
    add(journal, &entry);
}

void journal_add_notice(struct journal *journal, const char *sandbox_id, const char *level,
                        const char *kind, const char *message)
{
    Control__Notice notice = CONTROL__NOTICE__INIT;
    notice.sandbox_id = (char *)sandbox_id;
    notice.level = (char *)level;
    notice.kind = (char *)kind;
    notice.message = (char *)message;
    Control__Entry entry = CONTROL__ENTRY__INIT;
    entry.event_case = CONTROL__ENTRY__EVENT_NOTICE;
    entry.notice = &notice;
    add(journal, &entry);
}

void journal_add_build(struct journal *journal, const Control__BuildReport *report)
{
    Control__Entry entry = CONTROL__ENTRY__INIT;
    entry.event_case = CONTROL__ENTRY__EVENT_BUILD;
    entry.build = (Control__BuildReport *)report;
    add(journal, &entry);
}

void journal_flush(struct journal *journal)
{
    if (fdatasync(journal->fd) < 0)
        log_error("flush the journal: %m");
}

uint64_t journal_end(struct journal *journal)
{
    WITH_LOCK(&journal->lock);
    return journal->end;
}

uint64_t journal_committed(struct journal *journal)
{
    WITH_LOCK(&journal->lock);
    return journal->committed;
}

size_t journal_backlog(struct journal *journal)
{
    WITH_LOCK(&journal->lock);
    return journal->count;
}

void journal_catch_up(struct journal *journal, uint64_t cursor)
{
    WITH_LOCK(&journal->lock);
    if (cursor <= journal->end)
        return;
    journal->end = cursor;
    struct error err;
    if (write_floor(journal, &err) == 0)
        journal->offset = 0;
    else
        log_error("%s", err.message);

    for (struct entry *entry = journal->entries; entry && entry->number <= cursor;
         entry = entry->next)
        append(journal, (struct bytes){ entry->packed, entry->len });
    drop_through(journal, cursor);
}

uint64_t journal_take_turn(struct journal *journal)
{
    WITH_LOCK(&journal->lock);
    pthread_cond_broadcast(&journal->changed);
    return ++journal->turn;
}

static void commit_through(struct journal *journal, uint64_t cursor)
{
    drop_through(journal, cursor);
    journal->committed = MAX(journal->committed, cursor);
    if (journal->entries || journal->offset < (off_t)REWIND_AFTER)
        return;

    struct error err;
    if (write_floor(journal, &err) == 0)
        journal->offset = 0;
    else
        log_error("%s", err.message);
}

static Control__Journal *copy_entries(struct journal *journal, struct arena *arena)
{
    size_t limit = MIN(journal->count, MAX_ENTRIES_PER_POLL);
    Control__Journal *out = MESSAGE_NEW(arena, control__journal);
    out->entries = ARENA_NEW(arena, Control__Entry *, limit);
    size_t bytes = 0;
    for (struct entry *entry = journal->entries;
         entry && out->n_entries < limit && bytes < ENOUGH_BYTES_PER_POLL; entry = entry->next) {
        bytes += entry->len;
        struct bytes packed = { entry->packed, entry->len };
        struct error err;
        Control__Entry *copy = message_unpack(arena, &control__entry__descriptor, packed, &err);
        if (!copy)
            copy = MESSAGE_NEW(arena, control__entry); /* still moves the cursor on */
        copy->number = entry->number;
        out->entries[out->n_entries++] = copy;
    }
    return out;
}

Control__Journal *journal_poll(struct journal *journal, uint64_t turn, uint64_t cursor,
                               int64_t deadline, struct arena *arena)
{
    journal_catch_up(journal, cursor);
    pthread_mutex_lock(&journal->lock);
    commit_through(journal, cursor);
    while (!journal->entries && journal->turn == turn &&
           deadline_wait(&journal->changed, &journal->lock, deadline))
        continue;
    Control__Journal *out = copy_entries(journal, arena);
    pthread_mutex_unlock(&journal->lock);

    /* A number that has been handed out must never be used again. */
    if (out->n_entries > 0)
        journal_flush(journal);
    return out;
}
