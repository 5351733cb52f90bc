/* Gets a request answered by the resolvers, from the host's namespace. Blocks; thread-safe. */
#pragma once

#include <sys/types.h>

#include "egress/lookup.h"
#include "egress/resolvers.h"

/*
 * `type` is SOCK_DGRAM or SOCK_STREAM. With no `configured` servers, /etc/resolv.conf is read
 * afresh. There is always a reply, if only a refusal or a failure; returns its length.
 */
size_t upstream_answer(const struct resolvers *configured, int type, const uint8_t *request,
                       size_t len, uint8_t reply[DNS_MESSAGE_MAX]);

/* Asks for the IPv4 addresses of `name`. */
struct lookup upstream_lookup(const struct resolvers *configured, const struct domain *name);

/* Over TCP a message follows its length. Both fail alike for a timeout, an end or an excess. */
ssize_t dns_stream_read(int fd, uint8_t *message, size_t capacity, int64_t deadline);
int dns_stream_write(int fd, const uint8_t *message, size_t len, int64_t deadline);
