/* Which node gets a sandbox. A pure function. */
#pragma once

#include "store/nodes.h"

struct demand {
    const char *runtime; /* empty: the node's default */
    uint64_t memory_mib;
    int64_t memory_overcommit_percent; /* 100 promises no more than a node has */
    uint64_t cpu_count;
    int64_t cpu_overcommit_percent; /* 0: no limit */
    uint64_t gpu_count, gpu_memory_mib;
};

/* For a paused sandbox that would wake on `node`. */
bool placement_has_room(const struct demand *demand, const struct candidate *node);

/*
 * The node with the largest share of its memory unpromised, among those that can run the sandbox
 * and have not refused it. One that has the artifact is preferred until it is much fuller.
 * Otherwise NULL and why: ERR_LIMIT if its turn will come, ERR_UNAVAILABLE if waiting might help.
 */
const struct candidate *placement_choose(const struct demand *demand, const struct candidate *nodes,
                                         size_t count, struct error *err);
