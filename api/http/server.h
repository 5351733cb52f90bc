/* The HTTP listener: a thread per connection. */
#pragma once

#include "core/app.h"

struct server;

enum scheme {
    SERVE_HTTP,
    SERVE_HTTPS, /* after certificates_open */
};

/* For app->crowd, which all servers share: --max-connections, if there are descriptors enough. */
size_t server_capacity(const struct api_settings *settings);
int server_start(struct app *app, const char *address, enum scheme scheme, struct server **out,
                 struct error *err);
/* Refuses new connections, and goes on serving the others. Accepts NULL. */
void server_stop_listening(struct server *server);
/* Closes every connection and waits for its thread. Accepts NULL. */
void server_stop(struct server *server);
