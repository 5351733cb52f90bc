/* What all requests share. Nothing here is state that a replica must not lose. */
#pragma once

#include <stdatomic.h>

#include "base/bucket.h"
#include "base/crowd.h"
#include "base/settings.h"
#include "core/keyring.h"
#include "core/tether.h"
#include "store/store.h"

struct api_settings {
    const char *database_url;
    int64_t database_connections;
    const char *secret;
    const char *region;
    const char *listen;
    const char *tls_listen;
    struct setting_list tls_chains, tls_keys;
    const char *domain;
    int64_t max_connections, head_timeout_s, client_timeout_s;
    int64_t preview_keepalive_s;
    const char *cloudflared;
    struct setting_list allowed_hosts, allowed_origins;
    struct setting_list oauth_schemes;
    bool fetches_client_documents;
    const char *oauth_ca;
    int64_t shutdown_notice_ms, shutdown_grace_ms;
    bool verbose;
};

/* The rows of a settings table that app_open needs, given where the struct api_settings lies. */
/* clang-format off */
#define DATABASE_SETTINGS(at, needs_secret)                                                        \
    { "database-url", SETTING_SECRET, (at) + offsetof(struct api_settings, database_url), NULL,    \
      "Postgres, as a URL or a libpq connection string", .required = true },                       \
    { "secret", SETTING_SECRET, (at) + offsetof(struct api_settings, secret), NULL,                \
      "64 hex digits that all APIs share. Stored sandboxes cannot be used without it",             \
      .required = (needs_secret) },                                                                \
    { "region", SETTING_TEXT, (at) + offsetof(struct api_settings, region), "local",               \
      "Where new sandboxes are made", "NAME" }
/* clang-format on */

struct app {
    struct api_settings settings;
    struct keyring keyring;
    struct store_pool *pool;
    struct waiter *waiter;
    struct link_pool *links;
    struct tls_bridges *tls;
    struct bucket token_searches;
    struct tethers tethers;
    struct crowd crowd; /* of the clients' connections */
    atomic_size_t requests_begun, requests_ended;
    atomic_bool is_leaving; /* told to stop, but still serving */
    atomic_bool stopping;
};

/* Takes app->settings as filled. Brings the schema up to date and checks the secret against it. */
int app_open(struct app *app, struct error *err);
/* Ends the waits and tunnels that would keep the servers from stopping. */
void app_wind_down(struct app *app);
/* Also after a failed app_open. */
void app_close(struct app *app);
