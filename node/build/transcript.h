/*
 * A build's log: turns what commands print into lines, and sends them through the journal. It is
 * bounded, but the last lines of a step are always at hand. It belongs to one thread.
 */
#pragma once

#include "agent/journal.h"
#include "base/buffer.h"

#define TRANSCRIPT_TAIL_LINES 10
#define STEP_BASE "base"
#define STEP_FINALIZE "finalize"

#define auto_transcript __attribute__((cleanup(transcript_release)))

/* Zeroed, it sends nothing, and only keeps the tail. */
struct transcript {
    struct journal *journal;
    const char *sandbox_id;

    char step[16];
    struct buffer partial[2]; /* by Guest__Stream */
    char *tail[TRANSCRIPT_TAIL_LINES];
    size_t tail_count; /* ever added in this step */
    size_t output_bytes;

    struct arena batch_arena;
    Build__Line **batch;
    size_t batch_count, batch_bytes;
};

void transcript_release(struct transcript *transcript);

/* Lines belong to this step from now on. */
void transcript_begin(struct transcript *transcript, const char *step);
/* A line of the builder's own. */
void transcript_say(struct transcript *transcript, const char *level, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Any bytes that a command wrote to one of its two streams. */
void transcript_print(struct transcript *transcript, size_t stream, struct bytes data);
/* Ends the lines that have no line break yet. */
void transcript_settle(struct transcript *transcript);
/* Appends the step's last lines of output, each after a line break. */
void transcript_tail(struct transcript *transcript, struct buffer *out);

/* Any other news of the build. */
void transcript_report(struct transcript *transcript, Control__BuildReport *report);
