/* The sandboxes' DNS, within the rules that each has at that moment. Blocks; thread-safe. */
#pragma once

#include "egress/upstream.h"

/* As upstream_answer, for the sandbox in `slot`. */
size_t forwarder_answer(const struct resolvers *resolvers, unsigned slot, int type,
                        const uint8_t *request, size_t len, uint8_t reply[DNS_MESSAGE_MAX]);

/* Answers on a non-blocking TCP connection until it ends or falls idle. */
void forwarder_serve(const struct resolvers *resolvers, unsigned slot, int connection);
