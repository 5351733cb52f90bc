/* The HTTP listener: a thread per connection. */
#pragma once

#include "core/app.h"

struct server;

int server_start(struct app *app, const char *address, struct server **out, struct error *err);
/* Closes every connection and waits for its thread. Accepts NULL. */
void server_stop(struct server *server);
