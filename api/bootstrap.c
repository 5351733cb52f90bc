#include "bootstrap.h"

#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "core/app.h"
#include "store/keys.h"
#include "store/nodes.h"

#define MIN_SECRET_LEN 32

struct bootstrap {
    struct app app;
    const char *tenant;
    const char *api_key;
    const char *node_credential;
    struct node_record node;
};

#define AT(member) offsetof(struct bootstrap, member)

static const struct setting settings[] = {
    DATABASE_SETTINGS(AT(app.settings)),
    { "tenant", SETTING_TEXT, AT(tenant), "default", "The tenant that owns the key", "NAME" },
    { "api-key", SETTING_SECRET, AT(api_key), NULL,
      "A key to accept, with every scope: e2b_ and 40 random hex digits", .required = true },
    { "node-id", SETTING_TEXT, AT(node.id), NULL, "A node to register", "ID" },
    { "node-credential", SETTING_SECRET, AT(node_credential), NULL, "That node's --credential" },
    { "node-control", SETTING_TEXT, AT(node.control_url), NULL, "That node's --control", "URL" },
    { "node-stream", SETTING_TEXT, AT(node.stream_address), NULL, "That node's --stream",
      "ADDRESS" },
    { 0 },
};

static const struct usage usage = {
    .command = "paddock-api bootstrap",
    .summary = "Makes the schema, a tenant and its key, and registers a node. Safe to repeat.",
    .settings = settings,
};

static int check(const struct bootstrap *job, struct error *err)
{
    if (strlen(job->api_key) < MIN_SECRET_LEN)
        return error_set(err, ERR_INVALID, "--api-key must have at least %d random characters",
                         MIN_SECRET_LEN);
    if (text_equal(job->tenant, SYSTEM_TENANT_NAME) || strchr(job->tenant, '/'))
        return error_set(err, ERR_INVALID, "--tenant cannot be '%s'", job->tenant);
    if (job->node.id &&
        !(job->node_credential && job->node.control_url && job->node.stream_address))
        return error_set(err, ERR_INVALID,
                         "--node-id needs --node-credential, --node-control and --node-stream");
    return 0;
}

static int record(struct bootstrap *job, struct arena *arena, struct error *err)
{
    struct id tenant_id = id_new(), key_id = id_new();
    struct api_key key = {
        .id = key_id.text,
        .tenant_id = tenant_id.text,
        .tenant_name = job->tenant,
        .region = job->app.settings.region,
        .name = "first",
        .scopes = "*",
    };
    auto_store struct store *db = store_acquire(job->app.pool, err);
    if (!db ||
        store_key_ensure(db, &key, digest_of(arena, job->api_key, strlen(job->api_key)), err))
        return -1;
    if (!job->node.id)
        return 0;

    job->node.region = job->app.settings.region;
    job->node.credential_hash =
        digest_of(arena, job->node_credential, strlen(job->node_credential));
    return store_node_register(db, &job->node, err);
}

int bootstrap_run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct bootstrap job = { .app.settings.database_connections = 1 };
    int result = settings_parse(&usage, argc, argv, &arena, &job, NULL, err);
    if (result != 0)
        return result;

    log_init("paddock-api", LOG_LEVEL_INFO);
    bool failed = check(&job, err) < 0 || app_open(&job.app, err) < 0 || record(&job, &arena, err);
    app_close(&job.app);
    return failed ? -1 : 0;
}
