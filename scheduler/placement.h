/* Which node gets a sandbox. A pure function. */
#pragma once

#include "store/nodes.h"

struct demand {
    const char *runtime; /* empty: the node's default */
    uint64_t memory_mib;
    int64_t overcommit_percent; /* 100 promises no more memory than a node has */
};

/*
 * The node with the largest share of its memory unpromised, among those that can run the sandbox
 * and have not refused it. Otherwise NULL and why: ERR_UNAVAILABLE if waiting might help.
 */
const struct candidate *placement_choose(const struct demand *demand, const struct candidate *nodes,
                                         size_t count, struct error *err);
