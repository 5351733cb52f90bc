/* Starts, finds and stops paddock-egress, which is never the agent's child for long. */
#pragma once

#include "net/network.h"

/*
 * Returns a pidfd of the node's paddock-egress, or -1. One that runs already is adopted, unless its
 * program, settings or namespaces are not today's. Call from the host's namespace.
 */
int egress_process_ensure(const struct network_config *config, int router, struct error *err);

/* Waits for it to end. Succeeds if there is none. */
int egress_process_stop(const char *dir, struct error *err);
