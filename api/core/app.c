#include "core/app.h"

#include "base/id.h"
#include "core/link_pool.h"
#include "core/waiter.h"
#include "store/cluster.h"
#include "tls/bridge.h"

/* A replica that froze with the lock on migrations would keep all others from starting. */
#define MIGRATION_STALL_MS 5000

static int check_database(struct app *app, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct store *db;
    if (store_connect(app->settings.database_url, &db, err) < 0)
        return -1;

    struct id fresh_id = id_new();
    struct bytes key = { app->keyring.signer.public_key, TICKET_KEY_LEN };
    struct cluster cluster = { fresh_id.text, key };
    bool failed = store_limit_stalls(db, MIGRATION_STALL_MS, err) < 0 ||
                  store_migrate(db, err) < 0 || store_cluster_create(db, &cluster, err) < 0 ||
                  store_cluster_get(db, &arena, &cluster, err) < 0;
    store_free(db);
    if (failed)
        return -1;
    if (!secret_equal(key.data, key.len, cluster.ticket_key.data, cluster.ticket_key.len))
        return error_set(err, ERR_INVALID, "--secret is not the one this database was set up with");
    return 0;
}

int app_open(struct app *app, struct error *err)
{
    if (keyring_init(&app->keyring, app->settings.secret, err) < 0 || check_database(app, err) < 0)
        return -1;
    app->tls = tls_bridges_new(NULL, err);
    if (!app->tls)
        return -1;
    app->pool = store_pool_new(app->settings.database_url, app->settings.database_connections);
    app->links = link_pool_new();
    return waiter_start(app->settings.database_url, &app->tethers, &app->waiter, err);
}

void app_wind_down(struct app *app)
{
    app->stopping = true;
    tethers_cut_all(&app->tethers);
}

void app_close(struct app *app)
{
    waiter_stop(app->waiter);
    link_pool_free(app->links);
    tls_bridges_free(app->tls);
    store_pool_free(app->pool);
}
