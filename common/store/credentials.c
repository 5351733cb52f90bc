#include "store/credentials.h"

#include "store/query.h"

#define SELECT_CREDENTIALS                                                                         \
    "SELECT s.id, k.id, k.name, t.id, t.name, array_to_string(k.scopes, ','), k.own_only,"         \
    "  k.sandbox_name, k.rate_limit, unix_ms(s.ends_at), k.no_quota,"                              \
    "  CASE WHEN NOT k.no_quota THEN t.max_timeout_s END,"                                         \
    "  CASE WHEN k.revoked_at IS NOT NULL THEN 'was revoked'"                                      \
    "   WHEN k.expires_at <= now() THEN 'has expired'"                                             \
    "   WHEN s.ends_at <= now() THEN 'was replaced by a rotation' END"                             \
    " FROM key_secrets s JOIN api_keys k ON k.id = s.key_id JOIN tenants t ON t.id = k.tenant_id"

static void read_credential(struct row row, struct credential *out)
{
    out->secret_id = row_text(&row);
    out->key_id = row_text(&row);
    out->key_name = row_text(&row);
    out->tenant_id = row_text(&row);
    out->tenant_name = row_text(&row);
    out->scopes = row_text(&row);
    out->limits.own_only = row_bool(&row);
    out->limits.sandbox_name = row_text(&row);
    out->limits.rate_limit = row_int(&row);
    out->limits.expires_ms = row_int(&row);
    out->limits.no_quota = row_bool(&row);
    out->max_timeout_s = row_int(&row);
    out->ending = row_text(&row);
}

static int read_only_row(const PGresult *rows, struct arena *arena, struct credential *out,
                         struct error *err)
{
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "no such key");
    read_credential((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_credential_by_hash(struct store *db, struct bytes hash, struct arena *arena,
                             struct credential *out, struct error *err)
{
    static const char sql[] = SELECT_CREDENTIALS " WHERE s.hash = $1";
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_BYTES(hash)), err);
    return read_only_row(rows, arena, out, err);
}

int store_credential_by_id(struct store *db, const char *secret_id, struct arena *arena,
                           struct credential *out, struct error *err)
{
    static const char sql[] = SELECT_CREDENTIALS " WHERE s.id = $1";
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(secret_id)), err);
    return read_only_row(rows, arena, out, err);
}

int store_token_holder_add(struct store *db, const char *sandbox_id, const char *secret_id,
                           struct error *err)
{
    static const char sql[] =
        "INSERT INTO token_holders SELECT id, $2, tenant_id, region FROM sandboxes WHERE id = $1"
        " AND NOT EXISTS (SELECT FROM token_holders WHERE sandbox_id = $1 AND secret_id = $2)"
        " FOR KEY SHARE ON CONFLICT DO NOTHING";
    return store_defer(db, sql, PARAMS(P_TEXT(sandbox_id), P_TEXT(secret_id)), err);
}

int store_token_holders(struct store *db, const char *sandbox_id, struct arena *arena,
                        struct credential **out, size_t *count, struct error *err)
{
    static const char sql[] =
        SELECT_CREDENTIALS " JOIN token_holders h ON h.secret_id = s.id WHERE h.sandbox_id = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
    return ROWS_READ(rows, read_credential, arena, out, count);
}
