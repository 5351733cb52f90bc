/* What nodes report of builds, for the scheduler. A build that is not on that node is ignored. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

struct build_source {
    const char *node_id;
    const char *sandbox_id;
};

int store_build_add_log(struct store *db, struct build_source source, int64_t time_ms,
                        const Control__BuildLog *log, struct error *err);
int store_build_add_image(struct store *db, struct build_source source,
                          const Control__Artifact *image, struct error *err);
/* Moves the tags to a result. One that nobody wants any more is recorded, and so collected. */
int store_build_conclude(struct store *db, struct build_source source,
                         const Control__BuildOutcome *outcome, struct error *err);
/* For any sandbox that has ended. If it was a build's, that fails unless it has concluded. */
int store_build_close(struct store *db, const Control__Status *end, struct error *err);
/* Fills in the piece that was asked for, in `arena`, or marks it as missing. */
int store_build_piece(struct store *db, struct build_source source, Build__Piece *piece,
                      struct arena *arena, struct error *err);

/* Drops uploads that are a day old, and after `history_ms` the builds that have no tag. */
int store_builds_forget(struct store *db, const char *region, int64_t history_ms,
                        struct error *err);
