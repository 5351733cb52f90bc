/* One build, for the rest of build/. It belongs to the thread that runs it, unless noted. */
#pragma once

#include "agent/workers.h"
#include "build/builder.h"
#include "build/transcript.h"
#include "process/patience.h"

struct build {
    const struct builder_config *config;
    struct arena arena;
    const Control__Order *order;
    const Control__Start *start;
    const Build__Recipe *recipe;
    struct patience patience;
    struct transcript transcript;

    /* The builder's, under its lock. */
    struct builder *builder;
    struct job job;
    bool is_cancelled;
    struct build *prev, *next;

    /* Pieces of uploaded files arrive here, under `inbox_lock`, and ring `inbox_bell`. */
    pthread_mutex_t inbox_lock;
    int inbox_bell;
    struct buffer inbox; /* a packed build.Piece */
};

/* make.c */

/* Does all of it, and describes the template. On failure, the transcript knows the step. */
int build_make(struct build *build, Control__BuildOutcome *out, struct error *err);

/* import.c */

/* The recipe's image as a template's root: a cached one, or else pulled and unpacked. */
struct artifact *build_import(struct build *build, struct error *err);

/* supply.c */

typedef int piece_sink(void *context, struct bytes data, struct error *err);

/* Asks the scheduler for an uploaded file, piece by piece. */
int build_fetch_file(struct build *build, const Build__File *file, piece_sink *sink, void *context,
                     struct error *err);
/* From any thread. */
void build_take_piece(struct build *build, const Build__Piece *piece);
