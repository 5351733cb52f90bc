#include "store/tenants.h"

#include "store/query.h"
#include "store/rounds.h"

/* In the order of enum quota. */
#define QUOTAS                                                                                     \
    "max_running, max_paused, max_cpus, max_memory_mib, max_snapshot_bytes, max_gpus, "            \
    "max_timeout_s"

#define SELECT_TENANTS                                                                             \
    "SELECT id, region, name, unix_us(created_at), audits_commands, " QUOTAS                       \
    " FROM tenants WHERE deleted_at IS NULL AND id <> '" SYSTEM_TENANT "'"
#define SELECT_TENANT SELECT_TENANTS " AND $1 IN (id, name) ORDER BY id = $1 DESC LIMIT 1"

static void read_tenant(struct row row, struct tenant *out)
{
    out->id = row_text(&row);
    out->region = row_text(&row);
    out->name = row_text(&row);
    out->created_us = row_int(&row);
    out->audits_commands = row_bool(&row);
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        bool is_unlimited = PQgetisnull(row.result, row.index, row.column);
        int64_t most = row_int(&row);
        out->quotas.of[quota] = is_unlimited ? UNLIMITED : most;
    }
}

int store_tenant_insert(struct store *db, const struct tenant *tenant, struct error *err)
{
    static const char sql[] =
        "INSERT INTO tenants (id, region, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";

    int made = store_run(
        db, sql, PARAMS(P_TEXT(tenant->id), P_TEXT(tenant->region), P_TEXT(tenant->name)), err);
    if (made == 0)
        return error_set(err, ERR_EXISTS, "the tenant name '%s' is taken", tenant->name);
    return made < 0 ? -1 : 0;
}

int store_tenant_update(struct store *db, const struct tenant *tenant, struct error *err)
{
    static const char sql[] =
        "UPDATE tenants SET audits_commands = $2, (" QUOTAS
        ") = (nullif($3::bigint, -1),"
        "  nullif($4::bigint, -1), nullif($5::bigint, -1), nullif($6::bigint, -1),"
        "  nullif($7::bigint, -1), nullif($8::bigint, -1), nullif($9::bigint, -1)) WHERE id = $1";

    const int64_t *most = tenant->quotas.of;
    return store_change(db, sql,
                        PARAMS(P_TEXT(tenant->id), P_BOOL(tenant->audits_commands),
                               P_INT(most[QUOTA_RUNNING]), P_INT(most[QUOTA_PAUSED]),
                               P_INT(most[QUOTA_CPUS]), P_INT(most[QUOTA_MEMORY_MIB]),
                               P_INT(most[QUOTA_SNAPSHOT_BYTES]), P_INT(most[QUOTA_GPUS]),
                               P_INT(most[QUOTA_TIMEOUT_S])),
                        err);
}

int store_tenant_delete(struct store *db, const char *id, struct error *err)
{
    static const char hold[] =
        BETWEEN_ROUNDS("SELECT region FROM builds WHERE tenant_id = $1 AND status = 'building'");
    /* Waits for whoever is adding a sandbox, a key or a template. */
    static const char lock[] = "SELECT FROM tenants WHERE id = $1 FOR UPDATE";
    static const char sql[] =
        "WITH snapshots AS (DELETE FROM templates WHERE tenant_id = $1),"
        " names AS (DELETE FROM template_names WHERE tenant_id = $1)"
        " UPDATE tenants SET deleted_at = now() WHERE id = $1"
        " AND NOT EXISTS (SELECT FROM sandboxes WHERE tenant_id = $1 AND killed_by IS NULL)";

    if (store_defer(db, hold, PARAMS(P_TEXT(id)), err) < 0 ||
        store_change(db, lock, PARAMS(P_TEXT(id)), err) < 0)
        return -1;
    int deleted = store_run(db, sql, PARAMS(P_TEXT(id)), err);
    if (deleted == 0)
        return error_set(err, ERR_CONFLICT, "the tenant still has sandboxes: kill them first");
    return deleted < 0 ? -1 : 0;
}

static int find(struct store *db, const char *sql, const char *id_or_name, struct arena *arena,
                struct tenant *out, struct error *err)
{
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id_or_name)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "tenant '%s' was not found", id_or_name);
    read_tenant((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_tenant_find(struct store *db, const char *id_or_name, struct arena *arena,
                      struct tenant *out, struct error *err)
{
    return find(db, SELECT_TENANT, id_or_name, arena, out, err);
}

int store_tenant_lock(struct store *db, const char *id_or_name, struct arena *arena,
                      struct tenant *out, struct error *err)
{
    return find(db, SELECT_TENANT " FOR NO KEY UPDATE", id_or_name, arena, out, err);
}

int store_tenants_list(struct store *db, const struct page *page, struct arena *arena,
                       struct tenant **out, size_t *count, struct error *err)
{
    static const char sql[] = SELECT_TENANTS
        " AND ($2::text IS NULL OR (created_at, id) < (from_unix_us($1), $2))"
        " ORDER BY created_at DESC, id DESC LIMIT $3";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_INT(page->after.created_us), P_TEXT(page->after.id), P_INT(page->limit)),
        err);
    return ROWS_READ(rows, read_tenant, arena, out, count);
}

int store_quotas_lock(struct store *db, const char *sandbox_id, const char *key_id,
                      struct arena *arena, struct tenant *out, struct error *err)
{
    static const char sql[] =
        SELECT_TENANTS " AND coalesce(" QUOTAS
                       ") IS NOT NULL AND id = (SELECT s.tenant_id"
                       "  FROM sandboxes s JOIN api_keys k ON k.id = coalesce($2, s.created_by)"
                       "  WHERE s.id = $1 AND NOT k.no_quota) FOR NO KEY UPDATE";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(sandbox_id), P_TEXT(key_id)), err);
    if (!rows || PQntuples(rows) == 0)
        return rows ? 0 : -1;
    read_tenant((struct row){ rows, 0, arena }, out);
    return 1;
}

int store_tenant_holdings(struct store *db, const char *id, struct amounts *out, struct error *err)
{
    static const char sql[] =
        "SELECT count(*) FILTER (WHERE runs), count(*) FILTER (WHERE rests),"
        "  sum(cpu_count) FILTER (WHERE runs), sum(memory_mib) FILTER (WHERE runs OR holds_memory),"
        "  (SELECT sum(size_bytes) FROM artifacts"
        "   WHERE tenant_id = $1 AND (id, region) IN (SELECT unnest(ARRAY[a.id, root_id]), a.region"
        "    FROM templates t JOIN artifacts a ON (a.id, a.region) = (t.artifact_id, t.region)"
        "    WHERE t.tenant_id = $1))"
        ", sum(gpu_count) FROM sandboxes s, LATERAL (SELECT"
        "   s.state <> 'paused' OR bool_or(kind IN ('resume', 'rollback')) AS runs,"
        "   s.state = 'paused' OR bool_or(kind = 'pause') AS rests"
        "  FROM operations o WHERE o.sandbox_id = s.id AND o.state <> 'done') soon"
        " WHERE tenant_id = $1 AND killed_by IS NULL";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id)), err);
    if (!rows)
        return -1;
    struct row row = { rows };
    *out = (struct amounts){ 0 };
    for (enum quota quota = 0; quota < QUOTA_TIMEOUT_S; quota++)
        out->of[quota] = row_int(&row);
    return 0;
}
