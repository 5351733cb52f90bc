/* Serves the sandboxes' DNS, with a thread for each question or TCP connection. */
#pragma once

#include "egress/resolvers.h"

/*
 * The sockets are non-blocking. Returns when `stop` is readable, with questions perhaps still in
 * flight: the process is expected to exit.
 */
void forwarder_run(const struct resolvers *resolvers, int udp, int tcp, int stop);
