#include "rpc.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/fd.h"
#include "base/thread.h"

int rpc_init(struct rpc *rpc, struct error *err)
{
    *rpc = (struct rpc){ eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), PTHREAD_MUTEX_INITIALIZER };
    return rpc->finished_fd < 0 ? error_system(err, "eventfd") : 0;
}

static void mark_finished(struct rpc_call *call)
{
    struct rpc *rpc = call->rpc;
    pthread_mutex_lock(&rpc->lock);
    DL_DELETE(rpc->in_flight, call);
    DL_APPEND(rpc->finished, call);
    eventfd_write(rpc->finished_fd, 1);
    pthread_mutex_unlock(&rpc->lock);
}

/* On one of NNG's threads. */
static void advance(void *context)
{
    struct rpc_call *call = context;
    if (call->receiving || nng_aio_result(call->aio) != 0) {
        mark_finished(call);
        return;
    }
    call->receiving = true;
    nng_aio_set_msg(call->aio, NULL);
    nng_ctx_recv(call->context, call->aio);
}

void rpc_send(struct rpc *rpc, nng_socket socket, struct rpc_call *call)
{
    call->rpc = rpc;
    call->sent_ms = clock_steady_ms();
    pthread_mutex_lock(&rpc->lock);
    DL_APPEND(rpc->in_flight, call);
    pthread_mutex_unlock(&rpc->lock);

    nng_msg *message;
    if (nng_aio_alloc(&call->aio, advance, call) != 0 ||
        nng_msg_alloc(&message, control__request__get_packed_size(&call->request)) != 0)
        abort();
    control__request__pack(&call->request, nng_msg_body(message));
    nng_aio_set_msg(call->aio, message);
    nng_aio_set_timeout(call->aio, (nng_duration)call->timeout_ms);

    /* If this fails, so does the send, through the same callback as any other failure. */
    nng_ctx_open(&call->context, socket);
    nng_ctx_send(call->context, call->aio);
}

static void read_reply(struct rpc_call *call)
{
    nng_aio_wait(call->aio);
    int status = nng_aio_result(call->aio);
    nng_msg *message = nng_aio_get_msg(call->aio);
    if (status != 0)
        error_format(&call->failure, ERR_UNAVAILABLE, "%s", nng_strerror(status));
    else if (message)
        call->reply = message_unpack(&call->arena, &control__reply__descriptor,
                                     (struct bytes){ nng_msg_body(message), nng_msg_len(message) },
                                     &call->failure);
    if (message)
        nng_msg_free(message);
    /* In this order: a timeout that came too late may still be looking at the context. */
    nng_aio_free(TAKE(call->aio));
    nng_ctx_close(call->context);
}

struct rpc_call *rpc_next_finished(struct rpc *rpc)
{
    pthread_mutex_lock(&rpc->lock);
    struct rpc_call *call = rpc->finished;
    if (call)
        DL_DELETE(rpc->finished, call);
    else
        eventfd_read(rpc->finished_fd, &(eventfd_t){ 0 });
    pthread_mutex_unlock(&rpc->lock);

    if (call)
        read_reply(call);
    return call;
}

void rpc_call_free(struct rpc_call *call)
{
    arena_release(&call->arena);
    free(call);
}

static struct rpc_call *oldest_in_flight(struct rpc *rpc)
{
    WITH_LOCK(&rpc->lock);
    return rpc->in_flight;
}

void rpc_fini(struct rpc *rpc)
{
    for (struct rpc_call *call; (call = oldest_in_flight(rpc));) {
        nng_aio_stop(call->aio);
        if (oldest_in_flight(rpc) == call)
            mark_finished(call);
    }
    for (struct rpc_call *call; (call = rpc_next_finished(rpc));)
        rpc_call_free(call);
    fd_release(&rpc->finished_fd);
}
