#include "relay/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

#define PIPE_CAPACITY (256 * KIB)
#define COPY_SIZE (64 * KIB)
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
    if (flow->held > 0) {
        pipe_close(flow->pipe);
        --*flow->loans;
    }
    *flow = (struct flow){ .has_ended = true };
}

static enum flow_result after_empty_read(ssize_t got, int to)
{
    if (got < 0)
        return errno == EAGAIN ? FLOW_WAITS : FLOW_BROKEN;
    shutdown(to, SHUT_WR);
    return FLOW_ENDED;
}

/* Moves bytes without holding any. FLOW_YIELDS if some went. */
static enum flow_result copy(struct flow *flow, int from, int to)
{
    char block[COPY_SIZE];
    ssize_t got = recv(from, block, sizeof block, MSG_PEEK);
    if (got <= 0)
        return after_empty_read(got, to);

    /* Or what is not in a pipe would pile up in the socket. */
    setsockopt(to, SOL_SOCKET, SO_SNDBUF, &(int){ COPY_SIZE }, sizeof(int));
    ssize_t sent = send(to, block, got, MSG_NOSIGNAL);
    flow->is_stalled = sent < 0 && errno == EAGAIN;
    if (sent < 0)
        return flow->is_stalled ? FLOW_WAITS : FLOW_ENDED;
    return recv(from, block, sent, 0) == sent ? FLOW_YIELDS : FLOW_BROKEN;
}

/* Reads into the pipe that it has borrowed. FLOW_YIELDS if the flow now holds bytes. */
static enum flow_result fill(struct flow *flow, int from, int to, struct pipe_pool *pool)
{
    ssize_t got = splice(from, NULL, flow->pipe.in, NULL, PIPE_CAPACITY, SPLICE_FLAGS);
    if (got > 0) {
        flow->held = got;
        ++*flow->loans;
        return FLOW_YIELDS;
    }

    enum flow_result result = after_empty_read(got, to);
    pipe_return(pool, flow->pipe);
    return result;
}

/* Writes what the flow holds. FLOW_YIELDS if all of it went. */
static enum flow_result drain(struct flow *flow, int to, struct pipe_pool *pool)
{
    while (flow->held > 0) {
        ssize_t sent = splice(flow->pipe.out, NULL, to, NULL, flow->held, SPLICE_FLAGS);
        flow->is_stalled = sent < 0 && errno == EAGAIN;
        if (sent <= 0)
            return flow->is_stalled ? FLOW_WAITS : FLOW_ENDED;
        flow->held -= sent;
    }
    --*flow->loans;
    pipe_return(pool, flow->pipe);
    return FLOW_YIELDS;
}

enum flow_result flow_pump(struct flow *flow, int from, int to, struct pipe_pool *pool)
{
    enum flow_result result = flow->has_ended ? FLOW_ENDED : FLOW_YIELDS;
    for (int turn = 0; turn < READS_PER_TURN && result == FLOW_YIELDS; turn++) {
        if (flow->held == 0) {
            bool has_pipe = *flow->loans < FLOW_MAX_LOANS && pipe_borrow(pool, &flow->pipe);
            result = has_pipe ? fill(flow, from, to, pool) : copy(flow, from, to);
        }
        if (flow->held > 0)
            result = drain(flow, to, pool);
    }
    if (result == FLOW_ENDED || result == FLOW_BROKEN)
        flow_abandon(flow);
    return result;
}
