/*
 * One direction of a stream: bytes spliced from one non-blocking socket to another.
 *
 * A flow borrows a pipe only while bytes are in transit, so an idle one costs no descriptor and no
 * memory, and a stalled one no more than one pipe. Once a sandbox's flows have FLOW_MAX_LOANS, or
 * no pipe can be made, the others copy, and leave in `from` whatever `to` does not take.
 * Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FLOW_MAX_LOANS 64

struct pipe {
    int out, in;
};

/* Empty pipes. Zeroed, it has none. */
struct pipe_pool {
    struct pipe spare[8];
    size_t count;
};

/* Set `loans`, and zero the rest. */
struct flow {
    size_t *loans;    /* how many pipes the flows of its sandbox have */
    struct pipe pipe; /* only while `held` is not 0 */
    size_t held;      /* read, but not yet written */
    bool is_stalled;  /* by `to` */
    bool has_ended;
};

enum flow_result {
    FLOW_WAITS,  /* for `from` to be readable or, if it is stalled, for `to` to be writable */
    FLOW_YIELDS, /* has had its turn, and may have more to move */
    FLOW_ENDED,  /* `to` was shut down after the last byte, or takes no more */
    FLOW_BROKEN, /* `from` failed, so its bytes may be incomplete */
};

enum flow_result flow_pump(struct flow *flow, int from, int to, struct pipe_pool *pool);
/* Ends the flow, and drops what it holds. */
void flow_abandon(struct flow *flow);
void pipe_pool_clear(struct pipe_pool *pool);
