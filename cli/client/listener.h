/* A TCP port on this machine's loopback, served by a thread per connection. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#define LISTENER_HOST "127.0.0.1"

struct listener;

/* The socket is non-blocking, and is closed on return. */
typedef void connection_handler(int fd, const void *context);

/*
 * Each connection gets its own copy of `context`, and so can outlive the listener. A `*port` of 0
 * is replaced by a free one; one that is taken is ERR_EXISTS.
 */
int listener_open(int *port, connection_handler *handle, struct bytes context,
                  struct listener **out, struct error *err);
/* Frees the port. Connections that are open go on. */
void listener_close(struct listener *listener);
/* Leaves the program to its listeners until a signal ends it. */
_Noreturn void listeners_serve(void);
