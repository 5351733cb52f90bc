/* Serves the descriptors of egress/launch.h, with a thread for each question or connection. */
#pragma once

#include "egress/resolvers.h"
#include "policy/address.h"

struct server_config {
    struct resolvers resolvers;
    struct address_policy addresses;
};

/* Returns when `stop` is readable, with work perhaps still going on: the process is to exit. */
void server_run(const struct server_config *config, int stop);
