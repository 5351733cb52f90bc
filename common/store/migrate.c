#include "base/log.h"
#include "migrations.h"
#include "store/query.h"

static int read_version(struct store *db, int64_t *version, struct error *err)
{
    static const char prepare[] =
        "SELECT pg_advisory_xact_lock(hashtext('paddock migrations'));"
        "CREATE TABLE IF NOT EXISTS schema_migrations (version integer PRIMARY KEY,"
        " name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now())";
    static const char sql[] = "SELECT max(version) FROM schema_migrations";

    if (store_script(db, prepare, err) < 0)
        return -1;
    auto_result PGresult *rows = store_query(db, sql, NO_PARAMS, err);
    if (!rows)
        return -1;
    *version = row_int(&(struct row){ rows });
    return 0;
}

static int apply(struct store *db, const struct migration *migration, struct error *err)
{
    static const char sql[] = "INSERT INTO schema_migrations (version, name) VALUES ($1, $2)";

    log_info("applying migration %s", migration->name);
    if (store_script(db, migration->sql, err) < 0 ||
        store_run(db, sql, PARAMS(P_INT(migration->version), P_TEXT(migration->name)), err) < 0)
        return error_wrap(err, "migration %s", migration->name);
    return 0;
}

int store_migrate(struct store *db, struct error *err)
{
    int64_t stored;
    if (store_begin(db, err) < 0 || read_version(db, &stored, err) < 0)
        return -1;

    int known = 0;
    for (const struct migration *migration = migrations; migration->version; migration++) {
        known = migration->version;
        if (known > stored && apply(db, migration, err) < 0)
            return -1;
    }
    if (stored > known)
        return error_set(err, ERR_CONFLICT,
                         "the database has schema %d but this release knows only up to %d: upgrade",
                         (int)stored, known);
    return store_commit(db, err);
}
