#include "line.h"

#include <nng/protocol/reqrep0/req.h>

#include "base/text.h"
#include "wire/protocol.h"

/* Returns 0 or an NNG error. */
static int open_socket(nng_socket *socket)
{
    int status = nng_req0_open(socket);
    if (status != 0)
        return status;
    /* NNG's own resending would hide from us that an outcome is unknown. */
    nng_socket_set_ms(*socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    nng_socket_set_size(*socket, NNG_OPT_RECVMAXSZ, CONTROL_MAX_MESSAGE);
    nng_socket_set_ms(*socket, NNG_OPT_RECONNMINT, 20);
    nng_socket_set_ms(*socket, NNG_OPT_RECONNMAXT, 250);
    return 0;
}

static int dial_gateway(struct line *line, struct error *err)
{
    line->gateway = tls_gateway_outward(err);
    if (!line->gateway)
        return -1;
    tls_gateway_aim(line->gateway, line->address);
    auto_free char *url = xasprintf("abstract://%s", tls_gateway_name(line->gateway));
    int status =
        open_socket(&line->socket) ?: nng_dial(line->socket, url, &line->dialer, NNG_FLAG_NONBLOCK);
    return status ? error_set(err, ERR_INTERNAL, "dial %s: %s", url, nng_strerror(status)) : 0;
}

int line_aim(struct line *line, const char *address, struct error *err)
{
    if (address ? text_equal(line->address, address) : !line->address)
        return 0;
    free(line->address);
    line->address = address ? xstrdup(address) : NULL;
    line_redial(line);
    return address && !line->gateway ? dial_gateway(line, err) : 0;
}

void line_redial(struct line *line)
{
    if (line->gateway)
        tls_gateway_aim(line->gateway, line->address);
}

void line_explain(const struct line *line, struct error *why)
{
    if (line->gateway)
        tls_gateway_explain(line->gateway, why);
}

void line_release(struct line *line)
{
    tls_gateway_free(line->gateway);
    nng_dialer_close(line->dialer);
    free(line->address);
}
