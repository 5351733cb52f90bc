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

enum verdict {
    ADMISSION_FAILED = -1,
    ADMITTED, /* a start has been placed */
    KEPT_WAITING,
    TURNED_AWAY, /* `why` is for the caller */
};

/* For a start without a node, or an operation that wakes a sandbox on its own. */
enum verdict admission_decide(struct admission *admission, struct due_operation *due,
                              struct error *why, struct error *err);

/* With the operator's overcommit settings. */
struct demand admission_demand(const struct scheduler *scheduler, const char *runtime,
                               uint64_t memory_mib, uint64_t cpu_count);
/* placement_choose among the nodes of now. Leaves *out NULL, and says `why`, if none will do. */
int admission_choose(struct scheduler *scheduler, int64_t operation_id, const struct demand *demand,
                     struct arena *arena, const struct candidate **out, struct error *why,
                     struct error *err);
