/* Which API to talk to, and as whom. */
#pragma once

#include <curl/curl.h>

#include "base/arena.h"
#include "base/error.h"

/* Each may be NULL. */
struct client_settings {
    const char *url;
    const char *api_key;
    const char *ca_file;
    bool needs_no_key;
};

/* Lives in its arena, with all that it points to. One thread at a time. */
struct client {
    struct arena *arena;
    const char *url; /* without a slash at the end */
    const char *api_key;
    const char *ca_file;
    bool is_loopback;
    long timeout_s; /* for a whole exchange; 0 is none */
    CURL *curl;     /* kept for its open connection */
};

/* Takes what the settings leave out from the login, or else a local cluster. Sends nothing yet. */
int client_open(struct arena *arena, const struct client_settings *settings, struct client **out,
                struct error *err);
/* Another connection to the same API, which another thread may use. It borrows from `client`. */
struct client *client_clone(const struct client *client, struct arena *arena);
/* Whether `text` can be a header's value as it is. */
bool client_fits_header(const char *text);
