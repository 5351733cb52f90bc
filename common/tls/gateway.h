/*
 * Carries connections between a local socket and TLS, for NNG. Its own TLS is older, cannot give up
 * on a connection that has died unseen, and is not safe to close while calls time out.
 *
 * The local side must speak first, as NNG does. Thread-safe.
 */
#pragma once

#include "tls/identity.h"

struct tls_gateway;

/* Shows `own` to those who connect to `address`, and joins them to whatever listens at the name. */
struct tls_gateway *tls_gateway_inward(const char *address, const struct tls_pem *own,
                                       struct error *err);
/* Listens at the name for this process, and joins each connection to where it is aimed. */
struct tls_gateway *tls_gateway_outward(struct error *err);
/* Accepts NULL. */
void tls_gateway_free(struct tls_gateway *gateway);

/* Of the local socket, in the abstract namespace. */
const char *tls_gateway_name(const struct tls_gateway *gateway);

/* These are for an outward one, and do not block. */

/* Cuts the connection. The next goes to `address`, which has a pin; NULL turns all away. */
void tls_gateway_aim(struct tls_gateway *gateway, const char *address);
/* Replaces `why` if the last attempt to connect failed. */
void tls_gateway_explain(struct tls_gateway *gateway, struct error *why);
