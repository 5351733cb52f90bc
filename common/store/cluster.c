#include "store/cluster.h"

#include "store/query.h"

#define LEASE_IS_HELD                                                                              \
    "(lease.expires_at > clock_timestamp() AND EXISTS"                                             \
    " (SELECT FROM pg_stat_activity WHERE pid = lease.backend_pid))"

int store_cluster_create(struct store *db, const struct cluster *cluster, struct error *err)
{
    static const char sql[] =
        "INSERT INTO cluster (id, ticket_key) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    return store_change(db, sql, PARAMS(P_TEXT(cluster->id), P_BYTES(cluster->ticket_key)), err);
}

int store_cluster_get(struct store *db, struct arena *arena, struct cluster *out, struct error *err)
{
    auto_result PGresult *rows =
        store_query(db, "SELECT id, ticket_key FROM cluster", NO_PARAMS, err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "the database is empty: run `paddock-api bootstrap`");

    struct row row = { rows, 0, arena };
    out->id = row_text(&row);
    out->ticket_key = row_bytes(&row);
    return 0;
}

int store_lease_is_held(struct store *db, const char *region, struct error *err)
{
    static const char sql[] =
        "SELECT FROM scheduler_leases lease WHERE region = $1 AND " LEASE_IS_HELD;
    return store_run(db, sql, PARAMS(P_TEXT(region)), err);
}

int store_lease_take(struct store *db, const char *region, int64_t life_ms, int64_t *epoch,
                     struct error *err)
{
    /* Epochs follow the clock, so that they still rise after a backup is restored. */
    static const char sql[] =
        "INSERT INTO scheduler_leases AS lease (region, epoch, backend_pid, expires_at)"
        " VALUES ($1, unix_ms(now()), pg_backend_pid(), clock_timestamp() + millis($2))"
        " ON CONFLICT (region) DO UPDATE SET epoch = greatest(lease.epoch + 1, excluded.epoch),"
        "  backend_pid = excluded.backend_pid, expires_at = excluded.expires_at"
        " WHERE NOT " LEASE_IS_HELD " RETURNING epoch";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(region), P_INT(life_ms)), err);
    if (!rows)
        return -1;
    *epoch = PQntuples(rows) ? row_int(&(struct row){ rows }) : 0;
    return 0;
}

int store_lease_renew(struct store *db, const char *region, int64_t epoch, int64_t life_ms,
                      struct error *err)
{
    static const char sql[] =
        "UPDATE scheduler_leases SET expires_at = clock_timestamp() + millis($3)"
        " WHERE region = $1 AND epoch = $2";

    int held = store_run(db, sql, PARAMS(P_TEXT(region), P_INT(epoch), P_INT(life_ms)), err);
    if (held == 0)
        return error_set(err, ERR_CONFLICT, "another scheduler leads region %s now", region);
    return held < 0 ? -1 : 0;
}

int store_readiness(struct store *db, const char *region, struct readiness *out, struct error *err)
{
    static const char sql[] =
        "WITH leader AS (SELECT epoch FROM scheduler_leases lease"
        "                WHERE region = $1 AND " LEASE_IS_HELD
        "),"
        " ready AS (SELECT id FROM nodes, leader WHERE region = $1 AND ready_epoch = epoch"
        "           AND state <> 'removed')"
        " SELECT EXISTS (SELECT FROM leader), EXISTS (SELECT FROM ready),"
        "  EXISTS (SELECT FROM artifact_copies JOIN ready ON node_id = ready.id)";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(region)), err);
    if (!rows)
        return -1;
    struct row row = { rows };
    out->has_scheduler = row_bool(&row);
    out->has_node = row_bool(&row);
    out->has_template = row_bool(&row);
    return 0;
}

int store_regions_list(struct store *db, struct arena *arena, const char ***out, size_t *count,
                       struct error *err)
{
    static const char sql[] =
        "SELECT region FROM scheduler_leases UNION SELECT region FROM nodes ORDER BY region";

    auto_result PGresult *rows = store_query(db, sql, NO_PARAMS, err);
    return rows_texts(rows, arena, out, count);
}

int store_regions_share_storage(struct store *db, const char *one, const char *other,
                                struct error *err)
{
    static const char sql[] =
        "SELECT FROM nodes a JOIN nodes b USING (storage) WHERE a.region = $1 AND b.region = $2"
        " AND 'removed' NOT IN (a.state, b.state) LIMIT 1";
    return store_run(db, sql, PARAMS(P_TEXT(one), P_TEXT(other)), err);
}
