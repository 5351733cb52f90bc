/* Who gets room on a node, who waits for it and who is refused. It runs inside a round. */
#pragma once

#include "placement.h"
#include "scheduler.h"
#include "store/operations.h"

/* For one round. Set the first two members, and zero the rest. */
struct admission {
    struct scheduler *scheduler;
    struct arena *arena;
    struct setback *setbacks;
    size_t waiting;
};

enum admission_outcome {
    ADMISSION_FAILED = -1,
    ADMITTED, /* a start has been placed */
    KEPT_WAITING,
    TURNED_AWAY, /* `why` is for the caller */
};

/* For a start without a node, or an operation that wakes a sandbox on its own. */
enum admission_outcome admission_decide(struct admission *admission, struct due_operation *due,
                                        struct error *why, struct error *err);

/* With the operator's overcommit settings. */
struct demand admission_demand(const struct scheduler *scheduler, const char *runtime,
                               uint64_t memory_mib, uint64_t cpu_count);
