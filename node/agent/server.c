#include "agent/server.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <sodium.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "tls/gateway.h"
#include "wire/protocol.h"

#define MAX_REQUEST_LEN MIB
#define SEND_TIMEOUT_MS 30000

/* A call with the NNG context that will carry its reply. They are used again and again. */
struct channel {
    struct call call;
    struct server *server;
    nng_ctx context;
    nng_aio *sending;
    struct channel *next, *next_idle;
};

struct server {
    nng_socket socket; /* never closed: see tls/gateway.h */
    struct tls_gateway *gateway;
    nng_aio *receiving;
    const char *credential;
    uint8_t credential_hash[crypto_hash_sha256_BYTES];
    server_handler *handle;
    void *context;
    pthread_t thread;
    bool is_started;
    struct channel *channels;

    pthread_mutex_t lock;
    struct channel *idle;
};

static void make_idle(struct channel *channel)
{
    WITH_LOCK(&channel->server->lock);
    LL_PREPEND2(channel->server->idle, channel, next_idle);
}

static void on_sent(void *argument)
{
    struct channel *channel = argument;
    if (nng_aio_result(channel->sending) != 0)
        nng_msg_free(nng_aio_get_msg(channel->sending));
    make_idle(channel);
}

/* Returns 0 or an NNG error. */
static int take_channel(struct server *server, struct channel **out)
{
    pthread_mutex_lock(&server->lock);
    *out = server->idle;
    if (*out)
        server->idle = (*out)->next_idle;
    pthread_mutex_unlock(&server->lock);
    if (*out) {
        nng_aio_wait((*out)->sending); /* for on_sent to return */
        return 0;
    }

    auto_free struct channel *channel = xcalloc(1, sizeof *channel);
    channel->server = server;
    int failure = nng_aio_alloc(&channel->sending, on_sent, channel);
    if (!failure)
        failure = nng_ctx_open(&channel->context, server->socket);
    if (failure) {
        nng_aio_free(channel->sending);
        return failure;
    }
    nng_aio_set_timeout(channel->sending, SEND_TIMEOUT_MS);
    LL_PREPEND(server->channels, channel);
    *out = TAKE(channel);
    return 0;
}

void call_answer(struct call *call, const struct error *failure)
{
    struct channel *channel = CONTAINER_OF(call, struct channel, call);
    Wire__Fault fault;
    if (failure) {
        fault = fault_of_error(failure);
        size_t whole_len = utf8_whole_len(fault.message, strlen(fault.message));
        fault.message = arena_memdup(&call->arena, fault.message, whole_len);
        call->reply.fault = &fault;
    }
    nng_msg *message;
    if (nng_msg_alloc(&message, control__reply__get_packed_size(&call->reply)) != 0)
        abort();
    control__reply__pack(&call->reply, nng_msg_body(message));
    arena_release(&call->arena);
    call->reply.fault = NULL;

    nng_aio_set_msg(channel->sending, message);
    nng_ctx_send(channel->context, channel->sending);
}

static int admit(struct server *server, struct call *call, nng_msg *message, struct error *err)
{
    struct bytes packed = { nng_msg_body(message), nng_msg_len(message) };
    const Control__Request *request =
        message_unpack(&call->arena, &control__request__descriptor, packed, err);
    if (!request)
        return -1;
    if (!secret_equal(request->credential_hash.data, request->credential_hash.len,
                      server->credential_hash, sizeof server->credential_hash))
        return error_set(err, ERR_UNAUTHENTICATED, "that is not this node's credential");

    call->request = request;
    call->reply.credential = (char *)server->credential;
    if (request->version != CONTROL_VERSION)
        return error_set(err, ERR_UNSUPPORTED, "the node speaks control version %d, not %u",
                         CONTROL_VERSION, request->version);
    return 0;
}

/* Returns 0 or an NNG error. */
static int serve_one(struct server *server)
{
    struct channel *channel;
    int failure = take_channel(server, &channel);
    if (failure)
        return failure;
    nng_ctx_recv(channel->context, server->receiving);
    nng_aio_wait(server->receiving);
    failure = nng_aio_result(server->receiving);
    if (failure) {
        make_idle(channel);
        return failure;
    }

    struct call *call = &channel->call;
    *call = (struct call){ .reply = CONTROL__REPLY__INIT };
    nng_msg *message = nng_aio_get_msg(server->receiving);
    struct error err;
    if (admit(server, call, message, &err) == 0) {
        server->handle(server->context, call);
    } else {
        log_warn("refused a request: %s", err.message);
        call_answer(call, &err);
    }
    nng_msg_free(message);
    return 0;
}

static void *serve(void *argument)
{
    int failure;
    while ((failure = serve_one(argument)) != NNG_ECANCELED && failure != NNG_ECLOSED) {
        if (failure) {
            log_error("receive a request: %s", nng_strerror(failure));
            clock_sleep_ms(100);
        }
    }
    return NULL;
}

/* Any user of this machine could reach the gateway's inner socket. */
static void refuse_strangers(nng_pipe pipe, UNUSED nng_pipe_ev event, UNUSED void *context)
{
    uint64_t pid = 0;
    nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_PID, &pid);
    if (pid != (uint64_t)getpid())
        nng_pipe_close(pipe);
}

static int listen_on(struct server *server, const char *url)
{
    int failure = nng_aio_alloc(&server->receiving, NULL, NULL);
    if (!failure)
        failure = nng_rep0_open(&server->socket);
    if (!failure)
        failure = nng_socket_set_size(server->socket, NNG_OPT_RECVMAXSZ, MAX_REQUEST_LEN);
    if (!failure)
        failure = nng_pipe_notify(server->socket, NNG_PIPE_EV_ADD_PRE, refuse_strangers, NULL);
    return failure ? failure : nng_listen(server->socket, url, NULL, 0);
}

struct server *server_new(const char *url, const char *credential, const struct tls_pem *pem,
                          struct error *err)
{
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){ .credential = credential, .lock = PTHREAD_MUTEX_INITIALIZER };
    crypto_hash_sha256(server->credential_hash, (const uint8_t *)credential, strlen(credential));

    /* Callers show no certificate: they prove themselves by knowing the credential's hash. */
    if (!(server->gateway = tls_gateway_inward(url, pem, err))) {
        server_free(server);
        return NULL;
    }
    auto_free char *inner = xasprintf("abstract://%s", tls_gateway_name(server->gateway));
    int failure = listen_on(server, inner);
    if (failure) {
        error_format(err, ERR_INTERNAL, "listen for %s: %s", url, nng_strerror(failure));
        server_stop(server);
        server_free(server);
        return NULL;
    }
    return server;
}

void server_start(struct server *server, server_handler *handle, void *context)
{
    server->handle = handle;
    server->context = context;
    server->thread = thread_start("control", serve, server);
    server->is_started = true;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    tls_gateway_free(TAKE(server->gateway));
    nng_aio_stop(server->receiving);
    if (server->is_started)
        pthread_join(server->thread, NULL);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    struct channel *channel, *next;
    LL_FOREACH_SAFE (server->channels, channel, next) {
        nng_aio_stop(channel->sending);
        nng_aio_free(channel->sending);
        arena_release(&channel->call.arena);
        free(channel);
    }
    nng_aio_free(server->receiving);
    free(server);
}
