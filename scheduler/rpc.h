/*
 * Calls to nodes, many at a time. For the scheduler's thread alone: NNG's threads do no more than
 * move a finished call to a queue.
 */
#pragma once

#include <nng/nng.h>
#include <pthread.h>

#include "control.pb-c.h"
#include "wire/message.h"

struct scheduler;

struct rpc_call {
    struct arena arena;
    Control__Request request;
    struct peer *peer;
    int64_t timeout_ms;
    int64_t asked_ms; /* of an order: when the API asked for it */
    /* Runs in the scheduler's transaction once the call has finished. */
    int (*conclude)(struct scheduler *scheduler, struct rpc_call *call, struct error *err);

    int64_t sent_ms;
    /* NULL if the outcome is unknown, and `failure` says why. */
    Control__Reply *reply;
    struct error failure;

    struct rpc *rpc;
    nng_ctx context;
    nng_aio *aio;
    bool receiving;
    struct rpc_call *prev, *next;
};

struct rpc {
    int finished_fd; /* readable when a call has finished */
    pthread_mutex_t lock;
    struct rpc_call *in_flight, *finished;
};

int rpc_init(struct rpc *rpc, struct error *err);
/* Gives up the calls in flight. */
void rpc_fini(struct rpc *rpc);

/* Takes the call. Whatever happens, it comes back from rpc_next_finished. */
void rpc_send(struct rpc *rpc, nng_socket socket, struct rpc_call *call);
/* NULL if there is none. Does not block. */
struct rpc_call *rpc_next_finished(struct rpc *rpc);
void rpc_call_free(struct rpc_call *call);
