/*
 * Stream sockets by written address: "host:port", "[::1]:port", "unix:PATH" or, in Linux's abstract
 * namespace, "unix:@NAME". They come non-blocking, and with TCP_NODELAY and keepalive where that
 * applies. Names are resolved by NSS, so static programs can use only socket_tune.
 */
#pragma once

#include "base/fd.h"

/* Of "host:port". The caller frees `*host`, which has no brackets; `*port` points into `address`.
 */
int socket_address_split(const char *address, char **host, const char **port, struct error *err);
/* Replaces a Unix socket file that is in the way. ERR_EXISTS if the port is taken. */
int socket_listen(const char *address, int *out, struct error *err);
/* Fails with ERR_UNAVAILABLE. */
int socket_dial(const char *address, int64_t deadline, int *out, struct error *err);
/* Sets TCP_NODELAY and keepalive, as on an accepted socket. A Unix one gets more room. */
void socket_tune(int fd);
