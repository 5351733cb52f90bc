#include "store/restored.h"

#include "store/query.h"

int store_is_set_up(struct store *db, struct error *err)
{
    int has_table =
        store_run(db, "SELECT WHERE to_regclass('cluster') IS NOT NULL", NO_PARAMS, err);
    return has_table <= 0 ? has_table : store_run(db, "SELECT FROM cluster", NO_PARAMS, err);
}

int store_restart_waits(struct store *db, struct error *err)
{
    /* A start that runs out of time is killed, though it may have succeeded since the backup. Sent
     * again, it is a repeat to its node, which says how the sandbox is. */
    static const char sql[] =
        "UPDATE operations SET deadline_at = now() + interval '1 hour'"
        " WHERE kind = 'start' AND state <> 'done' AND ever_sent;"
        "UPDATE nodes SET ready_epoch = NULL, silent_since = NULL, problem = NULL;"
        "UPDATE artifacts SET unreferenced_at = NULL WHERE state <> 'discarding';"
        "UPDATE stored_artifacts SET unreferenced_at = NULL WHERE state <> 'erasing'";
    return store_script(db, sql, err);
}

int store_rename_storage(struct store *db, const char *from, const char *to, struct error *err)
{
    static const char rename[] =
        "WITH artifacts AS (UPDATE stored_artifacts SET storage = rtrim($2, '/')"
        "  WHERE storage = rtrim($1, '/'))"
        " UPDATE nodes SET storage = rtrim($2, '/')"
        " WHERE storage IN (rtrim($1, '/'), rtrim($2, '/'))";
    static const char list[] = "SELECT string_agg(DISTINCT storage, ', ') FROM nodes";

    int renamed = store_run(db, rename, PARAMS(P_TEXT(from), P_TEXT(to)), err);
    if (renamed != 0)
        return renamed < 0 ? -1 : 0;
    auto_result PGresult *rows = store_query(db, list, NO_PARAMS, err);
    if (!rows)
        return -1;
    auto_arena struct arena arena = { 0 };
    const char *known = row_text(&(struct row){ rows, 0, &arena });
    return error_set(err, ERR_NOT_FOUND, "no node had the store '%s'; they had %s", from,
                     known ?: "none");
}
