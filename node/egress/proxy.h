/*
 * Domain rules. The router diverts here what a sandbox sends to ports 80 and 443 of an address that
 * it may not reach. The connection goes on to an address that the resolvers give for the name in
 * it, so a forged name leads to that name's real server and nowhere else.
 */
#pragma once

#include "egress/server.h"

/* Blocks for the life of the non-blocking connection, which the caller closes. Thread-safe. */
void proxy_serve(const struct server_config *config, unsigned slot, int client);
