#include "rpc.h"

#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/fd.h"
#include "wire/protocol.h"

int rpc_init(struct rpc *rpc, struct error *err)
{
    *rpc = (struct rpc){ eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), PTHREAD_MUTEX_INITIALIZER };
    return rpc->finished_fd < 0 ? error_system(err, "eventfd") : 0;
}

static bool is_busy(struct rpc *rpc)
{
    pthread_mutex_lock(&rpc->lock);
    bool busy = rpc->in_flight || rpc->finished;
    pthread_mutex_unlock(&rpc->lock);
    return busy;
}

void rpc_fini(struct rpc *rpc)
{
    while (is_busy(rpc)) {
        fd_wait(rpc->finished_fd, POLLIN, NO_DEADLINE, &(struct error){ 0 });
        for (struct rpc_call *call; (call = rpc_next_finished(rpc));)
            rpc_call_free(call);
    }
    fd_release(&rpc->finished_fd);
    nng_fini();
}

/* These two return 0 or an NNG error. */

static int pin_certificate(nng_dialer dialer, const char *node_id, const char *certificate)
{
    nng_tls_config *config;
    int status = nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT);
    if (status != 0)
        return status;
    status = nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED);
    if (status == 0)
        status = nng_tls_config_ca_chain(config, certificate, NULL);
    if (status == 0)
        status = nng_tls_config_server_name(config, node_id);
    if (status == 0)
        status = nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config);
    nng_tls_config_free(config);
    return status;
}

static int start_dialer(nng_socket socket, const char *url, const char *node_id,
                        const char *certificate)
{
    nng_dialer dialer;
    int status = nng_dialer_create(&dialer, socket, url);
    if (status == 0 && certificate)
        status = pin_certificate(dialer, node_id, certificate);
    return status == 0 ? nng_dialer_start(dialer, NNG_FLAG_NONBLOCK) : status;
}

int rpc_dial(const char *url, const char *node_id, const char *certificate, nng_socket *out,
             struct error *err)
{
    nng_socket socket = NNG_SOCKET_INITIALIZER;
    int status = nng_req0_open(&socket);
    if (status == 0) {
        /* NNG's own resending would hide from us that an outcome is unknown. */
        nng_socket_set_ms(socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
        nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, CONTROL_MAX_MESSAGE);
        nng_socket_set_bool(socket, NNG_OPT_TCP_KEEPALIVE, true);
        nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, 20);
        nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, 250);
        status = start_dialer(socket, url, node_id, certificate);
    }
    if (status != 0) {
        nng_close(socket);
        return error_set(err, ERR_INVALID, "dial %s: %s", url, nng_strerror(status));
    }
    *out = socket;
    return 0;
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
    else
        call->reply = message_unpack(&call->arena, &control__reply__descriptor,
                                     (struct bytes){ nng_msg_body(message), nng_msg_len(message) },
                                     &call->failure);
    if (message)
        nng_msg_free(message);
    nng_ctx_close(call->context);
    nng_aio_free(TAKE(call->aio));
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
