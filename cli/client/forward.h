/* A port on this machine's loopback that leads to a port in a sandbox. */
#pragma once

#include "client/client.h"
#include "client/listener.h"

/* listener_open, with threads that borrow `client` until the program ends. */
int forward_open(const struct client *client, const char *sandbox, int *local_port, int remote_port,
                 struct listener **out, struct error *err);
