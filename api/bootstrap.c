#include "bootstrap.h"

#include <unistd.h>

#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/written.h"
#include "core/app.h"
#include "service/name.h"
#include "store/credentials.h"
#include "store/roster.h"
#include "store/tenants.h"

#define MIN_SECRET_LEN 32

struct bootstrap {
    struct app app;
    const char *secrets_dir;
    const char *tenant;
    const char *api_key;
    const char *node_credential;
    struct node_record node;
};

#define AT(member) offsetof(struct bootstrap, member)

static const struct setting settings[] = {
    DATABASE_SETTINGS(AT(app.settings), false),
    { "secrets-dir", SETTING_TEXT, AT(secrets_dir), NULL,
      "Keeps the files `secret` and `api-key`, which are made unless they are there or given",
      "DIR" },
    { "tenant", SETTING_TEXT, AT(tenant), "default", "The tenant that owns the key", "NAME" },
    { "api-key", SETTING_SECRET, AT(api_key), NULL,
      "A key with every scope and no limits: e2b_ and 40 random hex digits" },
    { "node-id", SETTING_TEXT, AT(node.id), NULL,
      "A node of this machine to register; others use paddock-node --join", "ID" },
    { "node-credential", SETTING_SECRET, AT(node_credential), NULL, "That node's --credential" },
    { "node-control", SETTING_TEXT, AT(node.control_url), NULL, "That node's --control", "URL" },
    { "node-stream", SETTING_TEXT, AT(node.stream_address), NULL, "That node's --stream",
      "ADDRESS" },
    { 0 },
};

static const struct usage usage = {
    .command = "paddock-api bootstrap",
    .summary =
        "Makes the schema, the secret that APIs share, and a tenant with an operator's key.\nSafe "
        "to repeat.",
    .settings = settings,
};

struct secret_file {
    const char *name, *prefix;
    size_t digits;
    const char **value;
    const char *made_path; /* if this run made it */
};

/* On disk before the database depends on it. */
static int provide(const char *dir, struct secret_file *file, struct arena *arena,
                   struct error *err)
{
    if (*file->value)
        return 0;
    if (!dir)
        return error_set(err, ERR_INVALID, "--secrets-dir is required, or else --%s", file->name);
    const char *path = arena_printf(arena, "%s/%s", dir, file->name);
    auto_buffer struct buffer stored = { 0 };
    if (written_file_read(path, 4 * KIB, &stored, err) == 0) {
        *file->value = written_value(arena_strdup(arena, buffer_text(&stored)));
        return 0;
    }

    *file->value = secret_new(arena, file->prefix, file->digits);
    const char *line = arena_printf(arena, "%s\n", *file->value);
    if (err->code != ERR_NOT_FOUND || folder_make(dir, 0700, err) < 0 ||
        file_replace(AT_FDCWD, path, line, strlen(line), 0600, err) < 0)
        return -1;
    file->made_path = path;
    return 0;
}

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

static int add_key(const struct bootstrap *job, struct store *db, const char *tenant_id,
                   struct arena *arena, struct error *err)
{
    size_t len = strlen(job->api_key);
    struct id key_id = id_new(), secret_id = id_new();
    struct key_secret secret = { secret_id.text, digest_of(arena, job->api_key),
                                 job->api_key + len - KEY_HINT_LEN };
    struct credential known;
    if (store_credential_by_hash(db, secret.hash, arena, &known, err) == 0) {
        if (known.ending)
            log_warn("this key %s and stays that way: give a new one to get back in", known.ending);
        return 0;
    }
    struct api_key key = {
        .id = key_id.text,
        .tenant_id = tenant_id,
        .region = job->app.settings.region,
        .name = "first",
        .scopes = "*",
        .limits.no_quota = true,
    };
    return err->code == ERR_NOT_FOUND ? store_key_insert(db, &key, &secret, err) : -1;
}

static int record(struct bootstrap *job, struct arena *arena, struct error *err)
{
    struct id tenant_id = id_new();
    struct tenant tenant = { tenant_id.text, job->app.settings.region, job->tenant };
    auto_store struct store *db = store_acquire(job->app.pool, err);
    if (!db || store_begin(db, err) < 0 ||
        (store_tenant_insert(db, &tenant, err) < 0 && err->code != ERR_EXISTS) ||
        store_tenant_lock(db, job->tenant, arena, &tenant, err) < 0 ||
        add_key(job, db, tenant.id, arena, err) < 0 || store_commit(db, err) < 0)
        return -1;
    if (!job->node.id)
        return 0;

    job->node.region = job->app.settings.region;
    job->node.credential_hash = digest_of(arena, job->node_credential);
    return store_node_register(db, &job->node, err);
}

static int set_up(struct bootstrap *job, struct arena *arena, struct error *err)
{
    struct secret_file secret = { "secret", "", 64, &job->app.settings.secret },
                       key = { "api-key", "e2b_", 40, &job->api_key };
    if (name_check_label("--region", job->app.settings.region, err) < 0 ||
        provide(job->secrets_dir, &secret, arena, err) < 0)
        return -1;
    if (app_open(&job->app, err) < 0) {
        /* The database has its own, so this one would only mislead. */
        if (err->code == ERR_INVALID && secret.made_path)
            unlink(secret.made_path);
        return -1;
    }
    if (provide(job->secrets_dir, &key, arena, err) < 0 || check(job, err) < 0 ||
        record(job, arena, err) < 0)
        return -1;

    if (secret.made_path)
        printf("%s: every API needs it as --secret @FILE; back it up\n", secret.made_path);
    if (key.made_path)
        printf("%s: the operator's key, for PADDOCK_API_KEY\n", key.made_path);
    return 0;
}

int bootstrap_run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct bootstrap job = { .app.settings.database_connections = 1 };
    int result = settings_parse(&usage, argc, argv, &arena, &job, NULL, err);
    if (result != 0)
        return result;

    log_init("paddock-api", LOG_LEVEL_INFO);
    result = set_up(&job, &arena, err);
    app_close(&job.app);
    return result;
}
