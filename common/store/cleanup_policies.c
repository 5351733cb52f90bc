#include "store/cleanup_policies.h"

#include "store/query.h"

#define KEY_IS_VALID "(k.revoked_at IS NULL AND coalesce(k.expires_at > now(), true))"

int store_cleanup_policy_put(struct store *db, const struct cleanup_policy *policy,
                             struct error *err)
{
    static const char put[] =
        "INSERT INTO cleanup_policies SELECT $1, $2, coalesce($3, '*'), $4, $5, $6"
        " WHERE (SELECT count(*) FROM cleanup_policies WHERE tenant_id = $1 AND name <> $2) < $7"
        " ON CONFLICT (tenant_id, name) DO UPDATE SET region = excluded.region,"
        "  metadata = excluded.metadata, every_s = excluded.every_s,"
        "  created_by = excluded.created_by";
    static const char restart[] = "DELETE FROM cleanup_runs WHERE tenant_id = $1 AND name = $2";

    int rows =
        store_run(db, put,
                  PARAMS(P_TEXT(policy->tenant_id), P_TEXT(policy->name), P_TEXT(policy->region),
                         P_PAIRS(&policy->owner), P_INT(policy->every_s),
                         P_TEXT(policy->created_by), P_INT(MAX_CLEANUP_POLICIES)),
                  err);
    if (rows == 0)
        return error_set(err, ERR_LIMIT, "a tenant can have %d cleanup policies: delete one",
                         MAX_CLEANUP_POLICIES);
    if (rows < 0)
        return -1;
    return store_change(db, restart, PARAMS(P_TEXT(policy->tenant_id), P_TEXT(policy->name)), err);
}

int store_cleanup_policy_delete(struct store *db, const char *tenant_id, const char *name,
                                struct error *err)
{
    static const char sql[] = "DELETE FROM cleanup_policies WHERE tenant_id = $1 AND name = $2";
    int rows = store_run(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(name)), err);
    if (rows == 0)
        return error_set(err, ERR_NOT_FOUND, "cleanup policy '%s' was not found", name);
    return rows < 0 ? -1 : 0;
}

static struct cleanup_tally read_tally(struct row *row)
{
    struct cleanup_tally tally;
    tally.killed = row_int(row);
    tally.spared = row_int(row);
    tally.overdue = row_int(row);
    return tally;
}

static void read_policy(struct row row, struct cleanup_policy *out)
{
    out->tenant_id = row_text(&row);
    out->name = row_text(&row);
    out->region = row_text(&row);
    out->owner = row_pairs(&row);
    out->every_s = row_int(&row);
    out->created_by = row_text(&row);
    out->is_active = row_bool(&row);
    out->last_run_ms = row_int(&row);
    out->tally = read_tally(&row);
}

int store_cleanup_policies_list(struct store *db, const char *tenant_id, struct arena *arena,
                                struct cleanup_policy **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT p.tenant_id, p.name, nullif(p.region, '*'), p.metadata, p.every_s,"
        "  p.created_by, " KEY_IS_VALID
        ", runs.* FROM cleanup_policies p JOIN api_keys k ON k.id = p.created_by,"
        " LATERAL (SELECT unix_ms(max(at)), sum(killed), sum(spared), sum(overdue)"
        "  FROM cleanup_runs r WHERE (r.tenant_id, r.name) = (p.tenant_id, p.name)) runs"
        " WHERE p.tenant_id = $1 ORDER BY p.name";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(tenant_id)), err);
    return ROWS_READ(rows, read_policy, arena, out, count);
}

int store_cleanup_run_next(struct store *db, const char *region, struct arena *arena,
                           struct cleanup_run *out, struct error *err)
{
    static const char sql[] =
        "SELECT p.tenant_id, p.name, p.metadata, p.created_by, r.after_us, r.after_id,"
        "  r.killed, r.spared, r.overdue"
        " FROM cleanup_policies p JOIN api_keys k ON k.id = p.created_by LEFT JOIN cleanup_runs r"
        "  ON (r.tenant_id, r.name, r.region) = (p.tenant_id, p.name, $1)"
        " WHERE p.region IN ('*', $1) AND " KEY_IS_VALID
        " AND (r.at IS NULL OR r.after_id IS NOT NULL OR r.at + millis(p.every_s * 1000::bigint)"
        "  <= now()) ORDER BY r.at NULLS FIRST LIMIT 1 FOR SHARE OF p SKIP LOCKED";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(region)), err);
    if (!rows || PQntuples(rows) == 0)
        return rows ? 0 : -1;

    struct row row = { rows, 0, arena };
    out->region = region;
    out->tenant_id = row_text(&row);
    out->name = row_text(&row);
    out->owner = row_pairs(&row);
    out->key_id = row_text(&row);
    out->after.created_us = row_int(&row);
    out->after.id = row_text(&row);
    out->tally = out->after.id ? read_tally(&row) : (struct cleanup_tally){ 0 };
    return 1;
}

int store_cleanup_run_save(struct store *db, const struct cleanup_run *run, struct error *err)
{
    static const char sql[] =
        "INSERT INTO cleanup_runs VALUES ($1, $2, $3, now(), $4, $5, $6, $7, $8)"
        " ON CONFLICT (tenant_id, name, region) DO UPDATE SET at = now(), after_us = $4,"
        "  after_id = $5, killed = $6, spared = $7, overdue = $8";
    return store_change(db, sql,
                        PARAMS(P_TEXT(run->tenant_id), P_TEXT(run->name), P_TEXT(run->region),
                               P_INT(run->after.created_us), P_TEXT(run->after.id),
                               P_INT(run->tally.killed), P_INT(run->tally.spared),
                               P_INT(run->tally.overdue)),
                        err);
}
