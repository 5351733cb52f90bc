#include "restored.h"

#include "base/log.h"
#include "core/app.h"
#include "store/restored.h"

struct restoration {
    struct app app;
    const char *old_storage, *new_storage;
};

#define AT(member) offsetof(struct restoration, member)

static const struct setting settings[] = {
    DATABASE_SETTINGS(AT(app.settings), true),
    { "old-storage", SETTING_TEXT, AT(old_storage), NULL,
      "The nodes' --storage when the backup was made, if its objects are now elsewhere", "URL" },
    { "new-storage", SETTING_TEXT, AT(new_storage), NULL, "Their --storage from now on", "URL" },
    { 0 },
};

static const struct usage usage = {
    .command = "paddock-api restored",
    .summary =
        "Checks a database that was loaded from a backup against --secret, and readies it.\n"
        "Run it before any scheduler starts. Safe to repeat.",
    .settings = settings,
};

/* app_open would set an empty one up, as a new cluster. */
static int require_data(const char *url, struct error *err)
{
    struct store *db;
    if (store_connect(url, &db, err) < 0)
        return -1;
    int is_set_up = store_is_set_up(db, err);
    store_free(db);
    if (is_set_up == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "the database is empty: load the backup into it first");
    return is_set_up < 0 ? -1 : 0;
}

static int make_ready(struct restoration *job, struct error *err)
{
    if (!job->old_storage != !job->new_storage)
        return error_set(err, ERR_INVALID, "--old-storage and --new-storage go together");
    if (require_data(job->app.settings.database_url, err) < 0 || app_open(&job->app, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(job->app.pool, err);
    if (!db || store_restart_waits(db, err) < 0)
        return -1;
    return job->old_storage ? store_rename_storage(db, job->old_storage, job->new_storage, err) : 0;
}

int restored_run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct restoration job = { .app.settings.database_connections = 1 };
    int result = settings_parse(&usage, argc, argv, &arena, &job, NULL, err);
    if (result != 0)
        return result;

    log_init("paddock-api", LOG_LEVEL_INFO);
    result = make_ready(&job, err);
    app_close(&job.app);
    return result;
}
