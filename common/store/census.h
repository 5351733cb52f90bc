/* The state of the whole fleet in a few figures, for monitoring. */
#pragma once

#include "store/store.h"

struct region_census {
    const char *region;
    int64_t leaders; /* 0 or 1 */
    int64_t starting, running, paused;
    int64_t open_operations, oldest_operation_ms;
    int64_t awaited_uploads, damaged_artifacts;
};

/* Of every region that has had a scheduler or a node, by name. */
int store_census(struct store *db, struct arena *arena, struct region_census **out, size_t *count,
                 struct error *err);
