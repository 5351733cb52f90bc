/*
 * What the node did or saw by itself, numbered and kept until the scheduler has committed it.
 * Thread-safe. An entry that cannot be written is logged, and still delivered from memory.
 */
#pragma once

#include "control.pb-c.h"
#include "wire/message.h"

/* With this many entries waiting, notices and builds' logs are dropped. Nothing else is. */
#define JOURNAL_MAX_BACKLOG 10000

struct journal;

/* `dir` is the node's folder, and must stay open. */
struct journal *journal_open(int dir, struct error *err);
void journal_close(struct journal *journal);

/* These do not wait for the disk: the entry outlives the process, but not yet the host. */
void journal_add_status(struct journal *journal, const Control__Status *status);
void journal_add_notice(struct journal *journal, const char *sandbox_id, const char *level,
                        const char *kind, const char *message);
void journal_add_build(struct journal *journal, const Control__BuildReport *report);
/* Blocks until all entries so far are on disk. */
void journal_flush(struct journal *journal);

/* The number of the newest entry. */
uint64_t journal_end(struct journal *journal);
/* The highest number that the scheduler is known to have committed. */
uint64_t journal_committed(struct journal *journal);
/* How many entries wait to be committed. */
size_t journal_backlog(struct journal *journal);
/* Renumbers the entries if the database is at a `cursor` that this journal never reached. */
void journal_catch_up(struct journal *journal, uint64_t cursor);

/* Ends the wait of every earlier turn, since only the newest poll can matter. */
uint64_t journal_take_turn(struct journal *journal);
/* Drops the entries up to `cursor`, waits for later ones and returns them, flushed, in `arena`. */
Control__Journal *journal_poll(struct journal *journal, uint64_t turn, uint64_t cursor,
                               int64_t deadline, struct arena *arena);
