#include "metrics/endpoint.h"

#include <microhttpd.h>

#include "base/socket.h"
#include "base/text.h"
#include "metrics/exposition.h"
#include "metrics/process.h"

/* Low per address, so that one client that hoards connections cannot fail the probes. */
#define MAX_CONNECTIONS 256
#define MAX_CONNECTIONS_PER_ADDRESS 16
#define IDLE_TIMEOUT_S 10

struct endpoint {
    struct endpoint_source source;
    struct MHD_Daemon *daemon;
};

/* Returns the status. */
static unsigned answer(const struct endpoint_source *source, const char *method, const char *path,
                       struct buffer *body)
{
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD")) {
        buffer_puts(body, "only GET and HEAD are served here\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (text_equal(path, "/metrics")) {
        expose_process(body);
        source->expose(source->context, body);
        return MHD_HTTP_OK;
    }
    if (!text_equal(path, "/healthz")) {
        buffer_puts(body, "only /metrics and /healthz are served here\n");
        return MHD_HTTP_NOT_FOUND;
    }
    struct error err;
    bool is_healthy = source->check_health(source->context, &err) == 0;
    buffer_printf(body, "%s\n", is_healthy ? "ok" : err.message);
    return is_healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

/* A reply at the first call leaves any body unread, and closes the connection. */
static enum MHD_Result on_request(void *source, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version,
                                  UNUSED const char *data, UNUSED size_t *data_len,
                                  UNUSED void **state)
{
    auto_buffer struct buffer body = { 0 };
    unsigned status = answer(source, method, path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", EXPOSITION_TYPE);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

int endpoint_start(const char *address, struct endpoint_source source, struct endpoint **out,
                   struct error *err)
{
    if (text_is_empty(address))
        return 0;
    auto_fd int listener = -1;
    if (socket_listen(address, &listener, err) < 0)
        return error_wrap(err, "--metrics-listen");

    auto_free struct endpoint *endpoint = xmemdup(&(struct endpoint){ source }, sizeof *endpoint);
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, listener },
        { MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS },
        { MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_ADDRESS },
        { MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S },
        { MHD_OPTION_SIGPIPE_HANDLED_BY_APP, true },
        { MHD_OPTION_END },
    };
    /* A thread each, so that a probe never waits for a scrape. */
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    endpoint->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, &endpoint->source,
                                        MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!endpoint->daemon)
        return error_set(err, ERR_INTERNAL, "cannot serve metrics on %s", address);
    fd_take(&listener);
    *out = TAKE(endpoint);
    return 0;
}

void endpoint_release(struct endpoint **endpoint)
{
    if (*endpoint)
        MHD_stop_daemon((*endpoint)->daemon);
    free(TAKE(*endpoint));
}
