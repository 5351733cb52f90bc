#include "relay/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

#define PIPE_CAPACITY (256 * KIB)
#define READS_PER_TURN 8
#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK)

static bool pipe_borrow(struct pipe_pool *pool, struct pipe *pipe)
{
    if (pool->count > 0) {
        *pipe = pool->spare[--pool->count];
        return true;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_CAPACITY); /* only for speed */
    *pipe = (struct pipe){ .out = ends[0], .in = ends[1] };
    return true;
}

static void pipe_close(struct pipe pipe)
{
    close(pipe.out);
    close(pipe.in);
}

static void pipe_return(struct pipe_pool *pool, struct pipe pipe)
{
    if (pool->count < ARRAY_LEN(pool->spare))
        pool->spare[pool->count++] = pipe;
    else
        pipe_close(pipe);
}

void pipe_pool_clear(struct pipe_pool *pool)
{
    while (pool->count > 0)
        pipe_close(pool->spare[--pool->count]);
}

void flow_abandon(struct flow *flow)
{
    if (flow->held > 0)
        pipe_close(flow->pipe);
    *flow = (struct flow){ .has_ended = true };
}

/* Reads into a pipe. FLOW_YIELDS if the flow now holds bytes. */
static enum flow_result fill(struct flow *flow, int from, int to, struct pipe_pool *pool)
{
    if (!pipe_borrow(pool, &flow->pipe))
        return FLOW_BROKEN;
    ssize_t got = splice(from, NULL, flow->pipe.in, NULL, PIPE_CAPACITY, SPLICE_FLAGS);
    if (got > 0) {
        flow->held = got;
        return FLOW_YIELDS;
    }

    enum flow_result result = got == 0 ? FLOW_ENDED : errno == EAGAIN ? FLOW_WAITS : FLOW_BROKEN;
    pipe_return(pool, flow->pipe);
    if (result == FLOW_ENDED)
        shutdown(to, SHUT_WR);
    return result;
}

/* Writes what the flow holds. FLOW_YIELDS if all of it went. */
static enum flow_result drain(struct flow *flow, int to, struct pipe_pool *pool)
{
    while (flow->held > 0) {
        ssize_t sent = splice(flow->pipe.out, NULL, to, NULL, flow->held, SPLICE_FLAGS);
        if (sent <= 0)
            return sent < 0 && errno == EAGAIN ? FLOW_WAITS : FLOW_ENDED;
        flow->held -= sent;
    }
    pipe_return(pool, flow->pipe);
    return FLOW_YIELDS;
}

enum flow_result flow_pump(struct flow *flow, int from, int to, struct pipe_pool *pool)
{
    enum flow_result result = flow->has_ended ? FLOW_ENDED : FLOW_YIELDS;
    for (int turn = 0; turn < READS_PER_TURN && result == FLOW_YIELDS; turn++) {
        if (flow->held == 0)
            result = fill(flow, from, to, pool);
        if (flow->held > 0)
            result = drain(flow, to, pool);
    }
    if (result == FLOW_ENDED || result == FLOW_BROKEN)
        flow_abandon(flow);
    return result;
}
