/*
 * TLS 1.3 streams that look like Unix sockets: each has a thread which moves bytes between the
 * network and one end of a socket pair. So the code that polls, splices and half-closes streams
 * is the same on one machine as across many. Thread-safe.
 */
#pragma once

#include "base/fd.h"
#include "tls/identity.h"

/* An address with a pin is written "tls:FINGERPRINT@host:port". */
#define TLS_ADDRESS_PREFIX "tls:"

struct tls_bridges;

/* `own` is what accepted peers are shown, or NULL in a program that only dials. */
struct tls_bridges *tls_bridges_new(const struct tls_pem *own, struct error *err);
/* Cuts every stream and waits for its thread. Accepts NULL. */
void tls_bridges_free(struct tls_bridges *bridges);

/* socket_dial that also takes an address with a pin, and then trusts that certificate alone. */
int tls_dial(struct tls_bridges *bridges, const char *address, int64_t deadline, int *out,
             struct error *err);
/* Takes the accepted socket over, also on failure. Does not wait for the handshake. */
int tls_accept(struct tls_bridges *bridges, int fd, int *out, struct error *err);

/*
 * The same two for a plain socket that exists already, which they also take over. Its peer learns
 * of the stream's end only by reading, never by a write that fails.
 */
int tls_dial_for(struct tls_bridges *bridges, const char *address, int64_t deadline, int plain,
                 struct error *err);
/* Only a few of these are open at once: the address that has the most loses its oldest. */
int tls_accept_for(struct tls_bridges *bridges, int fd, int plain, struct error *err);

/* What follows the pin; all of an address that has none. */
const char *tls_address_place(const char *address);
