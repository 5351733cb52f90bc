#include "store/keys.h"

#include "base/text.h"
#include "store/query.h"

#define SELECT_KEYS                                                                                \
    "SELECT id, tenant_id, region, name, preset, array_to_string(scopes, ','), own_only,"          \
    "  sandbox_name, rate_limit, unix_ms(expires_at), no_quota, created_by, unix_us(created_at),"  \
    "  unix_ms(revoked_at),"                                                                       \
    "  (SELECT hint FROM key_secrets WHERE key_id = k.id ORDER BY created_at DESC LIMIT 1)"        \
    " FROM api_keys k WHERE tenant_id = $1"

static void read_key(struct row row, struct api_key *out)
{
    out->id = row_text(&row);
    out->tenant_id = row_text(&row);
    out->region = row_text(&row);
    out->name = row_text(&row);
    out->preset = row_text(&row);
    out->scopes = row_text(&row);
    out->limits.own_only = row_bool(&row);
    out->limits.sandbox_name = row_text(&row);
    out->limits.rate_limit = row_int(&row);
    out->limits.expires_ms = row_int(&row);
    out->limits.no_quota = row_bool(&row);
    out->created_by = row_text(&row);
    out->created_us = row_int(&row);
    out->revoked_ms = row_int(&row);
    out->hint = row_text(&row);
}

static int add_secret(struct store *db, const char *key_id, const struct key_secret *secret,
                      struct error *err)
{
    static const char sql[] =
        "INSERT INTO key_secrets (id, key_id, tenant_id, region, hash, hint, ends_at)"
        " SELECT $2, id, tenant_id, region, $3, $4, expires_at FROM api_keys WHERE id = $1";
    return store_change(
        db, sql,
        PARAMS(P_TEXT(key_id), P_TEXT(secret->id), P_BYTES(secret->hash), P_TEXT(secret->hint)),
        err);
}

int store_key_insert(struct store *db, const struct api_key *key, const struct key_secret *secret,
                     struct error *err)
{
    /* The lock keeps a key from slipping past its tenant's deletion. */
    static const char sql[] =
        "INSERT INTO api_keys (id, tenant_id, region, name, preset, scopes, own_only,"
        "  sandbox_name, rate_limit, expires_at, no_quota, created_by)"
        " SELECT $1, id, $3, $4, $5, string_to_array($6, ','), $7, $8, nullif($9::bigint, 0),"
        "  from_unix_ms(nullif($10::bigint, 0)), $11, $12"
        " FROM tenants WHERE id = $2 AND deleted_at IS NULL FOR KEY SHARE";

    const struct key_limits *limits = &key->limits;
    int made = store_run(db, sql,
                         PARAMS(P_TEXT(key->id), P_TEXT(key->tenant_id), P_TEXT(key->region),
                                P_TEXT(key->name), P_TEXT(key->preset), P_TEXT(key->scopes),
                                P_BOOL(limits->own_only), P_TEXT(limits->sandbox_name),
                                P_INT(limits->rate_limit), P_INT(limits->expires_ms),
                                P_BOOL(limits->no_quota), P_TEXT(key->created_by)),
                         err);
    if (made == 0)
        return error_set(err, ERR_NOT_FOUND, "the tenant was deleted");
    return made < 0 ? -1 : add_secret(db, key->id, secret, err);
}

int store_key_rotate(struct store *db, const char *id, const struct key_secret *secret,
                     int64_t overlap_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE key_secrets SET ends_at = now() + millis($2)"
        " WHERE key_id = $1 AND coalesce(ends_at > now() + millis($2), true)";

    if (store_change(db, sql, PARAMS(P_TEXT(id), P_INT(overlap_ms)), err) < 0)
        return -1;
    return add_secret(db, id, secret, err);
}

int store_keys_revoke(struct store *db, const char *tenant_id, const char *id, struct error *err)
{
    static const char keys[] =
        "UPDATE api_keys SET revoked_at = now()"
        " WHERE tenant_id = $1 AND id = coalesce($2, id) AND revoked_at IS NULL";
    /* A statement of its own, so that it sees a rotation whose commit the first waited for. */
    static const char secrets[] =
        "UPDATE key_secrets SET ends_at = now() WHERE coalesce(ends_at > now(), true) AND key_id IN"
        " (SELECT id FROM api_keys WHERE tenant_id = $1 AND id = coalesce($2, id))";

    if (store_change(db, keys, PARAMS(P_TEXT(tenant_id), P_TEXT(id)), err) < 0)
        return -1;
    return store_change(db, secrets, PARAMS(P_TEXT(tenant_id), P_TEXT(id)), err);
}

int store_key_set_rate(struct store *db, const char *id, int64_t rate_limit, struct error *err)
{
    static const char sql[] =
        "UPDATE api_keys SET rate_limit = nullif($2::bigint, 0) WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_INT(rate_limit)), err);
}

int store_key_lock(struct store *db, const char *tenant_id, const char *id_or_name,
                   struct arena *arena, struct api_key *out, struct error *err)
{
    static const char sql[] = SELECT_KEYS
        " AND (id = $2 OR (name = $2 AND revoked_at IS NULL))"
        " ORDER BY id = $2 DESC LIMIT 2 FOR NO KEY UPDATE";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(id_or_name)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "key '%s' was not found", id_or_name);
    if (PQntuples(rows) > 1 && !text_equal(PQgetvalue(rows, 0, 0), id_or_name))
        return error_set(err, ERR_CONFLICT, "several keys are named '%s': give an id", id_or_name);
    read_key((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_keys_list(struct store *db, const char *tenant_id, const char *maker_id,
                    const struct page *page, struct arena *arena, struct api_key **out,
                    size_t *count, struct error *err)
{
    static const char sql[] = SELECT_KEYS
        " AND ($2::text IS NULL OR $2 IN (id, created_by))"
        " AND ($4::text IS NULL OR (created_at, id) < (from_unix_us($3), $4))"
        " ORDER BY created_at DESC, id DESC LIMIT $5";

    auto_result PGresult *rows = store_query_planned(
        db, sql,
        PARAMS(P_TEXT(tenant_id), P_TEXT(maker_id), P_INT(page->after.created_us),
               P_TEXT(page->after.id), P_INT(page->limit)),
        err);
    return ROWS_READ(rows, read_key, arena, out, count);
}

int store_key_spend(struct store *db, const char *id, int64_t cost, int64_t rate_limit,
                    int64_t *wait_s, struct error *err)
{
    static const char sql[] = "SELECT spend_requests($1, $2, $3)";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(id), P_INT(cost), P_INT(rate_limit)), err);
    if (!rows)
        return -1;
    *wait_s = row_int(&(struct row){ rows });
    return 0;
}

int store_key_name(struct store *db, const char *key_id, struct arena *arena, const char **out,
                   struct error *err)
{
    static const char sql[] = "SELECT name FROM api_keys WHERE id = $1";
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(key_id)), err);
    return rows_first_text(rows, arena, out);
}
