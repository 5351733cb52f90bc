/* Signalling and killing all processes of a job. */
#pragma once

#include "job/census.h"
#include "loop.h"

struct tree {
    uint64_t serial;
    pid_t leader; /* of the job's group; 0 once it is reaped, as its pid may be used again */
};

/* Kills a tree, in as many rounds as it takes. */
struct sweep {
    struct timer round;
    const struct tree *tree;
    int64_t give_up;
    size_t survivors; /* after the last round */
    void (*done)(struct sweep *sweep);
};

/* Signals each live process once, and returns how many there were. */
size_t tree_signal(const struct tree *tree, int number);

void sweep_init(struct sweep *sweep, struct loop *loop, void (*done)(struct sweep *));
/* Borrows `tree` until `done`, which is never called from within. */
void sweep_start(struct sweep *sweep, const struct tree *tree);

static inline bool sweep_is_running(const struct sweep *sweep)
{
    return sweep->round.armed;
}
