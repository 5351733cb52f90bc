/* What the sandbox uses of the things that are limited. */
#pragma once

#include "job/census.h"

struct load {
    uint64_t memory_bytes; /* that the kernel cannot reclaim */
    uint64_t processes;    /* threads count */
    bool is_gvisor;
};

/* Cheap, but true only where the kernel is the sandbox's own. */
struct load load_of_kernel(uint64_t memory_limit);
/* Memory is overstated, though only while it is below `memory_limit`. */
struct load load_of_processes(uint64_t memory_limit);
/* Counts all that is resident, and shared pages each time. */
struct load load_of_census(const struct census *census);
