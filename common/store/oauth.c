#include "store/oauth.h"

#include "store/query.h"

#define GRANT_COLUMNS                                                                              \
    "g.id, g.tenant_id, g.region, g.secret_id, g.client_id, g.client_name, g.redirect_uri,"        \
    " g.audience, g.scopes, g.challenge, s.key_id, unix_ms(g.created_at), unix_ms(g.renewed_at)"
#define GRANTS "oauth_grants g JOIN key_secrets s ON s.id = g.secret_id"

int store_client_put(struct store *db, const struct oauth_client *client, const char *region,
                     int64_t life_ms, struct error *err)
{
    static const char sql[] =
        "WITH old_grants AS (DELETE FROM oauth_grants WHERE id IN (SELECT id FROM oauth_grants"
        "   WHERE expires_at < now() LIMIT 100 FOR UPDATE SKIP LOCKED)),"
        " old_clients AS (DELETE FROM oauth_clients WHERE id IN (SELECT id FROM oauth_clients"
        "   WHERE expires_at < now() AND id <> $1 LIMIT 100 FOR UPDATE SKIP LOCKED))"
        " INSERT INTO oauth_clients (id, region, name, redirect_uris, secret_hash, expires_at)"
        " VALUES ($1, $2, $3, $4, $5, now() + millis($6)) ON CONFLICT (id)"
        " DO UPDATE SET name = $3, redirect_uris = $4, expires_at = excluded.expires_at";

    return store_change(db, sql,
                        PARAMS(P_TEXT(client->id), P_TEXT(region), P_TEXT(client->name),
                               P_TEXT(client->redirect_uris), P_BYTES(client->secret_hash),
                               P_INT(life_ms)),
                        err);
}

int store_client_find(struct store *db, const char *id, struct arena *arena,
                      struct oauth_client *out, struct error *err)
{
    static const char sql[] =
        "SELECT id, name, redirect_uris, secret_hash FROM oauth_clients"
        " WHERE id = $1 AND expires_at > now()";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "no such client");

    struct row row = { rows, 0, arena };
    out->id = row_text(&row);
    out->name = row_text(&row);
    out->redirect_uris = row_text(&row);
    out->secret_hash = row_bytes(&row);
    return 0;
}

int store_client_prolong(struct store *db, const char *id, int64_t life_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE oauth_clients SET expires_at = now() + millis($2) WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_INT(life_ms)), err);
}

int store_grant_insert(struct store *db, const struct grant *grant, int64_t life_ms,
                       struct error *err)
{
    static const char sql[] =
        "INSERT INTO oauth_grants (id, tenant_id, region, secret_id, client_id, client_name,"
        "  redirect_uri, audience, scopes, challenge, expires_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now() + millis($11))";

    return store_change(db, sql,
                        PARAMS(P_TEXT(grant->id), P_TEXT(grant->tenant_id), P_TEXT(grant->region),
                               P_TEXT(grant->secret_id), P_TEXT(grant->client_id),
                               P_TEXT(grant->client_name), P_TEXT(grant->redirect_uri),
                               P_TEXT(grant->audience), P_TEXT(grant->scopes),
                               P_TEXT(grant->challenge), P_INT(life_ms)),
                        err);
}

int store_grant_renew(struct store *db, const char *id, int64_t life_ms, struct error *err)
{
    static const char sql[] =
        "WITH old AS (DELETE FROM oauth_tokens WHERE grant_id = $1 AND expires_at < now())"
        " UPDATE oauth_grants SET renewed_at = now(), expires_at = now() + millis($2)"
        " WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_INT(life_ms)), err);
}

int store_grant_delete(struct store *db, const char *id, struct error *err)
{
    return store_change(db, "DELETE FROM oauth_grants WHERE id = $1", PARAMS(P_TEXT(id)), err);
}

static void read_grant(struct row *row, struct grant *out)
{
    const char **texts[] = {
        &out->id,        &out->tenant_id,   &out->region,       &out->secret_id,
        &out->client_id, &out->client_name, &out->redirect_uri, &out->audience,
        &out->scopes,    &out->challenge,   &out->key_id,
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = row_text(row);
    out->created_ms = row_int(row);
    out->renewed_ms = row_int(row);
}

static void read_listed(struct row row, struct grant *out)
{
    read_grant(&row, out);
}

int store_grants_list(struct store *db, const char *tenant_id, const char *key_id, const char *id,
                      struct arena *arena, struct grant **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT " GRANT_COLUMNS " FROM " GRANTS
        " WHERE g.tenant_id = $1 AND s.key_id = coalesce($2, s.key_id)"
        " AND g.id = coalesce($3, g.id)"
        " AND g.renewed_at IS NOT NULL AND least(g.expires_at, s.ends_at) > now()"
        " ORDER BY g.created_at DESC";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(key_id), P_TEXT(id)), err);
    return ROWS_READ(rows, read_listed, arena, out, count);
}

int store_token_add(struct store *db, const char *grant_id, const char *kind, struct bytes hash,
                    int64_t life_ms, struct error *err)
{
    static const char sql[] =
        "INSERT INTO oauth_tokens (grant_id, tenant_id, region, kind, hash, expires_at)"
        " SELECT id, tenant_id, region, $2, $3, now() + millis($4) FROM oauth_grants WHERE id = $1";
    return store_change(db, sql,
                        PARAMS(P_TEXT(grant_id), P_TEXT(kind), P_BYTES(hash), P_INT(life_ms)), err);
}

int store_token_find(struct store *db, struct bytes hash, struct arena *arena,
                     struct grant_token *out, struct error *err)
{
    static const char sql[] = "SELECT " GRANT_COLUMNS
                              ", t.kind, coalesce(millis_in(clock_timestamp() - t.spent_at), -1)"
                              " FROM " GRANTS
                              " JOIN oauth_tokens t ON t.grant_id = g.id"
                              " WHERE t.hash = $1 AND t.expires_at > now()";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_BYTES(hash)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "the token is unknown, expired or disconnected");

    struct row row = { rows, 0, arena };
    read_grant(&row, &out->grant);
    out->kind = row_text(&row);
    out->spent_ago_ms = row_int(&row);
    return 0;
}

int store_token_lock(struct store *db, struct bytes hash, struct error *err)
{
    static const char sql[] =
        "SELECT FROM oauth_grants WHERE id = (SELECT grant_id FROM oauth_tokens WHERE hash = $1)"
        " FOR UPDATE";
    return store_change(db, sql, PARAMS(P_BYTES(hash)), err);
}

int store_token_spend(struct store *db, struct bytes hash, struct error *err)
{
    static const char sql[] = "UPDATE oauth_tokens SET spent_at = now() WHERE hash = $1";
    return store_change(db, sql, PARAMS(P_BYTES(hash)), err);
}
