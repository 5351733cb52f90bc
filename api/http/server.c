#include "http/server.h"

#include <strings.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/id.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "http/certificates.h"
#include "http/peer.h"
#include "http/router.h"
#include "http/tally.h"
#include "metrics/metric.h"

#define MAX_HEAD_LEN (64 * KIB)
#define MAX_HEADERS 512
#define OWN_DESCRIPTORS 768 /* beside those of the database: pooled links, tunnels, logs */
#define CONNECTION_MEMORY (128 * KIB) /* holds the headers, and sets the size of each read */
#define THREAD_STACK_SIZE (2 * MIB)   /* jansson recurses 2,048 deep */
#define DRAIN_TIMEOUT_MS 60000
#define MAX_STRANGER_DRAIN (8 * MIB)

struct server {
    struct MHD_Daemon *daemon;
    int listener; /* -1 while it is the daemon's */
};

static int fd_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The library closes the socket only after it has told us. */
static void on_connection(void *app, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state = peer_new(app, fd_of(connection));
    else
        peer_free(app, TAKE(*state));
}

/* The only callback that sees the target before it is unescaped. */
static void *request_new(void *app, const char *target, struct MHD_Connection *connection)
{
    struct request *req = xcalloc(1, sizeof *req);
    req->connection = connection;
    req->began_us = metric_clock_us();
    req->target = arena_strdup(&req->arena, target ? target : "");
    req->call = (struct call){
        .app = app,
        .arena = &req->arena,
        .request_id = arena_strdup(&req->arena, id_new().text),
        .client_fd = fd_of(connection),
    };
    peer_allow_time(req, req->call.app->settings.head_timeout_s);
    req->call.app->requests_begun++;
    log_set_request(req->call.request_id);
    return req;
}

static void request_free(UNUSED void *context, UNUSED struct MHD_Connection *connection,
                         void **state, enum MHD_RequestTerminationCode how)
{
    struct request *req = TAKE(*state);
    if (!req)
        return;
    if (how != MHD_REQUEST_TERMINATED_COMPLETED_OK && req->status != 101 && !req->failure.code)
        error_format(&req->failure, ERR_CANCELLED, "the client hung up");
    if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK && req->status != 101)
        peer_await_next(req);
    request_tally(req);
    call_finish(&req->call, req->failure.code ? &req->failure : NULL);
    log_set_request(NULL);

    if (req->response)
        MHD_destroy_response(req->response);
    arena_release(&req->arena);
    buffer_release(&req->body);
    req->call.app->requests_ended++;
    free(req);
}

static enum MHD_Result send_reply(struct request *req)
{
    if (!req->response)
        return MHD_NO;
    if (req->call.retry_after_s)
        reply_header(req, "Retry-After",
                     arena_printf(&req->arena, "%d", (int)req->call.retry_after_s));
    if (req->call.app->is_leaving && req->status != 101)
        reply_header(req, "Connection", "close");
    for (size_t i = 0; i < req->reply_headers.count; i++)
        MHD_add_response_header(req->response, req->reply_headers.items[i].key,
                                req->reply_headers.items[i].value);
    if (!MHD_get_response_header(req->response, "X-Request-Id"))
        MHD_add_response_header(req->response, "X-Request-Id", req->call.request_id);
    return MHD_queue_response(req->connection, req->status, req->response);
}

static size_t max_body_of(const struct request *req)
{
    return req->route->max_body ? req->route->max_body : DEFAULT_MAX_BODY;
}

static int refuse_size(const struct request *req, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE, "the body is larger than %zu bytes", max_body_of(req));
}

static int seat_tenant(struct request *req, struct error *err)
{
    /* Whoever got in without a credential must not spend the share of the sandbox's owner. */
    const struct caller *caller = &req->call.caller;
    const char *party = caller->key_id ? caller->tenant_id : req->call.sandbox_id;
    return party ? peer_take_seat(req, party, err) : 0;
}

static int begin(struct request *req, struct error *err)
{
    if (router_begin(req, err) < 0 || seat_tenant(req, err) < 0)
        return -1;
    /* Some handlers find the credential themselves. */
    if (req->route->body == BODY_STREAMED)
        return router_handle(req, err) < 0 ? -1 : seat_tenant(req, err);

    const char *length = request_header(req, "Content-Length");
    int64_t announced;
    if (length && text_to_int(length, &announced) && announced > (int64_t)max_body_of(req))
        return refuse_size(req, err);
    return 0;
}

/* The library itself refuses, in HTML, only what overflows the connection's memory. */
static bool refuses_head(struct request *req)
{
    size_t len = MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
                     ->header_size;
    if (len <= MAX_HEAD_LEN &&
        MHD_get_connection_values(req->connection, MHD_HEADER_KIND, NULL, NULL) <= MAX_HEADERS)
        return false;
    error_format(&req->failure, ERR_TOO_LARGE,
                 "a request's URL and headers can have %zu bytes, in up to %d headers",
                 MAX_HEAD_LEN, MAX_HEADERS);
    json_t *body = error_json(&req->failure);
    json_object_set_new(body, "code", json_integer(MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE));
    reply_json(req, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, body);
    return true;
}

/*
 * A reply at this point closes the connection, and a client that is still sending would see a reset
 * in its place. So it waits for the end of the body, unless the client waits for us.
 */
static enum MHD_Result on_headers(struct request *req)
{
    peer_allow_time(req, req->call.app->settings.client_timeout_s);
    if (refuses_head(req))
        return send_reply(req);
    struct error err;
    if (request_check_framing(req, &err) < 0) {
        router_fail(req, &err);
        return send_reply(req);
    }
    if (begin(req, &err) < 0)
        router_fail(req, &err);

    const char *expect = request_header(req, "Expect");
    bool client_waits = expect && strcasecmp(expect, "100-continue") == 0;
    return req->response && client_waits ? send_reply(req) : MHD_YES;
}

static enum MHD_Result drain(struct request *req, size_t len)
{
    if (req->drained == 0)
        req->drain_deadline = deadline_in(DRAIN_TIMEOUT_MS);
    req->drained += len;
    /* A preview's visitor has no tenant, but was let in if its body was being taken. */
    bool is_stranger = !req->call.caller.tenant_id && !req->upload.write;
    bool too_much = is_stranger && req->drained > MAX_STRANGER_DRAIN;
    return too_much || deadline_left_ms(req->drain_deadline) == 0 ? MHD_NO : MHD_YES;
}

static int take_body(struct request *req, const char *data, size_t len, struct error *err)
{
    if (req->upload.write)
        return req->upload.write(req->upload.context, data, len, err);
    if (req->body.len + len > max_body_of(req))
        return refuse_size(req, err);
    buffer_append(&req->body, data, len);
    return 0;
}

static enum MHD_Result on_body(struct request *req, const char *data, size_t len)
{
    if (req->response)
        return drain(req, len);
    struct error err;
    if (take_body(req, data, len, &err) < 0)
        router_fail(req, &err);
    return MHD_YES;
}

static enum MHD_Result on_end(struct request *req)
{
    struct error err;
    if (!req->response && (req->upload.finish ? req->upload.finish(req->upload.context, req, &err)
                                              : router_handle(req, &err)) < 0)
        router_fail(req, &err);
    return send_reply(req);
}

static enum MHD_Result on_event(UNUSED void *context, UNUSED struct MHD_Connection *connection,
                                UNUSED const char *unescaped_path, const char *method,
                                UNUSED const char *version, const char *data, size_t *data_len,
                                void **state)
{
    struct request *req = *state;
    size_t len = *data_len;
    *data_len = 0;
    enum MHD_Result result;
    if (req->method) {
        result = len ? on_body(req, data, len) : on_end(req);
    } else {
        req->method = arena_strdup(&req->arena, method);
        result = on_headers(req);
    }
    peer_await_client(req);
    return result;
}

__attribute__((format(printf, 2, 0))) static void log_library(UNUSED void *context, const char *fmt,
                                                              va_list args)
{
    char message[256];
    vsnprintf(message, sizeof message, fmt, args);
    log_debug("http: %s", text_trim(message));
}

size_t server_capacity(const struct api_settings *settings)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t own = MIN(OWN_DESCRIPTORS + (rlim_t)settings->database_connections, files.rlim_cur / 2);
    size_t room = (files.rlim_cur - own) / 2; /* for a connection and its link to a node */
    if (room >= (size_t)settings->max_connections)
        return settings->max_connections;
    log_info("the limit on open files leaves room for only %zu connections", room);
    return room;
}

int server_start(struct app *app, const char *address, enum scheme scheme, struct server **out,
                 struct error *err)
{
    auto_fd int listener = -1;
    if (socket_listen(address, &listener, err) < 0)
        return -1;

    struct MHD_OptionItem options[] = {
        { MHD_OPTION_EXTERNAL_LOGGER, (intptr_t)log_library },
        { MHD_OPTION_LISTEN_SOCKET, listener },
        { MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)request_new, app },
        { MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_free },
        /* Those that have lost their seat count here until their threads have noticed. */
        { MHD_OPTION_CONNECTION_LIMIT, (intptr_t)app->crowd.limit + SOMAXCONN },
        { MHD_OPTION_CONNECTION_TIMEOUT, app->settings.client_timeout_s },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY },
        { MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE },
        { MHD_OPTION_SIGPIPE_HANDLED_BY_APP, true },
        { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, app },
        /* The rest is for HTTPS alone. */
        { scheme == SERVE_HTTPS ? MHD_OPTION_HTTPS_CERT_CALLBACK2 : MHD_OPTION_END, 0,
          certificates_select },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END },
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | MHD_ALLOW_UPGRADE |
                     (scheme == SERVE_HTTPS ? MHD_USE_TLS : 0);
    struct MHD_Daemon *daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_event, NULL,
                                                 MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!daemon)
        return error_set(err, ERR_INTERNAL, "cannot serve HTTP on %s", address);

    fd_take(&listener);
    *out = xmemdup(&(struct server){ daemon, -1 }, sizeof **out);
    return 0;
}

void server_stop_listening(struct server *server)
{
    if (!server)
        return;
    server->listener = MHD_quiesce_daemon(server->daemon);

    /* Clients in the kernel's queue believe that they are connected. */
    for (;;) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        int fd = accept4(server->listener, (struct sockaddr *)&peer, &len, SOCK_CLOEXEC);
        if (fd < 0)
            break;
        MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, len);
    }
    /* Not close: the daemon's thread may still have it in its poll. */
    shutdown(server->listener, SHUT_RDWR);
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    fd_release(&server->listener);
    free(server);
}
