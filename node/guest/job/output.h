/* A job's output: from its pipes into windows, at the pace of its fastest reader. */
#pragma once

#include "job/window.h"
#include "session/session.h"

enum {
    STREAM_COUNT = 2
};

struct stream {
    struct output *output;
    struct source pipe;
    struct window window;
    uint64_t held_at; /* counts while the hold runs */
};

/* Where an attached session is in one stream. */
struct cursor {
    uint64_t sent, acked;
    uint64_t ack_asked_at;
    uint64_t stop; /* for a reader that does not follow */
};

struct reader {
    LIST_ENTRY(reader) link;
    struct session *session;
    struct job *job;
    struct cursor cursors[STREAM_COUNT];
    bool follows;
    unsigned next_stream; /* they take turns */
};

struct output {
    struct stream streams[STREAM_COUNT];
    LIST_HEAD(, reader) readers;
    struct timer hold;
    bool sealed; /* what still comes is read and dropped */
    void (*stream_closed)(struct output *output);
};

/* Takes the descriptors, of which the second may be -1. */
void output_init(struct output *output, struct loop *loop, const int fds[STREAM_COUNT],
                 void (*stream_closed)(struct output *));
void output_release(struct output *output);

void output_add_reader(struct output *output, struct reader *reader);
/* With `hold_ms`, the reader's place goes on setting the pace for that long. */
void output_remove_reader(struct output *output, struct reader *reader, int64_t hold_ms);
void output_drop_hold(struct output *output);
/* Call when a cursor's `acked` has moved. */
void output_pace(struct output *output);

/* Takes in what the pipes hold now, and nothing afterwards. */
void output_seal(struct output *output);

bool output_is_open(const struct output *output);
/* Whether a reader is attached or expected back. */
bool output_is_wanted(const struct output *output);
/* Over both streams: the bytes so far, and the memory that holds the latest. */
uint64_t output_size(const struct output *output);
size_t output_footprint(const struct output *output);
