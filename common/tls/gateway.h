/*
 * Carries connections between a local socket and TLS, for NNG. Its own TLS is older, cannot give up
 * on a connection that has died unseen, and is not safe to close while calls time out.
 *
 * Links on one machine, ipc://PATH and tcp://HOST:PORT, are carried too, without TLS: NNG 1.5 stops
 * dialling or accepting for good when a peer hangs up before it is greeted.
 *
 * If NNG 1.5 closes a connection between a message's head and its body, its reaper waits for ever,
 * and nothing is dialled or closed again. It would close one when a write fails, so a gateway ends
 * a connection only by stopping to send. It would also when its socket is closed, so none is.
 *
 * The local side must speak first, as NNG does. Thread-safe.
 */
#pragma once

#include "tls/identity.h"

struct tls_gateway;

/* Joins those who connect to `address` to whatever listens at the name. `own` is NULL for no TLS.
 */
struct tls_gateway *tls_gateway_inward(const char *address, const struct tls_pem *own,
                                       struct error *err);
/* Listens at the name for this process, and joins each connection to where it is aimed. */
struct tls_gateway *tls_gateway_outward(struct error *err);
/* Accepts NULL. */
void tls_gateway_free(struct tls_gateway *gateway);

/* Of the local socket, in the abstract namespace. */
const char *tls_gateway_name(const struct tls_gateway *gateway);

/* These are for an outward one, and do not block. */

/* Cuts the connection. The next goes to `address`; NULL turns all away. */
void tls_gateway_aim(struct tls_gateway *gateway, const char *address);
/* Replaces `why` if the last attempt to connect failed. */
void tls_gateway_explain(struct tls_gateway *gateway, struct error *why);
