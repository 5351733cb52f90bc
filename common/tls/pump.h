/* Moves bytes between a TLS session and a plain socket. For bridge.c. */
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>

/*
 * Blocks until both directions are over, or `stop_fd` is readable. The descriptors are
 * non-blocking, and stay the caller's. Without a session, bytes cross `secure` as they are.
 *
 * The plain side's peer can end in two ways, and the far end tells them apart: one that stops
 * writing becomes a close_notify, and one that hangs up becomes a close_notify and then a FIN.
 * If it `drains`, that peer's writes never fail: it is sent an end, and given time to hang up.
 */
void pump_run(gnutls_session_t session, int secure, int plain, int stop_fd, bool drains);
