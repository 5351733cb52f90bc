#include "store/keys.h"

#include "store/query.h"

int store_key_ensure(struct store *db, const struct api_key *key, struct bytes hash,
                     struct error *err)
{
    static const char sql[] =
        "WITH tenant AS (INSERT INTO tenants (id, region, name) VALUES ($1, $2, $3)"
        "                ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id)"
        " INSERT INTO api_keys (id, tenant_id, region, name, hash, scopes)"
        " SELECT $4, id, $2, $5, $6, string_to_array($7, ',') FROM tenant"
        " ON CONFLICT (hash) DO NOTHING";

    return store_change(db, sql,
                        PARAMS(P_TEXT(key->tenant_id), P_TEXT(key->region),
                               P_TEXT(key->tenant_name), P_TEXT(key->id), P_TEXT(key->name),
                               P_BYTES(hash), P_TEXT(key->scopes)),
                        err);
}

int store_key_find(struct store *db, struct bytes hash, struct arena *arena, struct api_key *out,
                   struct error *err)
{
    static const char sql[] =
        "SELECT k.id, k.tenant_id, t.name, k.region, k.name, array_to_string(k.scopes, ',')"
        " FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE k.hash = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_BYTES(hash)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "no such key");

    struct row row = { rows, 0, arena };
    out->id = row_text(&row);
    out->tenant_id = row_text(&row);
    out->tenant_name = row_text(&row);
    out->region = row_text(&row);
    out->name = row_text(&row);
    out->scopes = row_text(&row);
    return 0;
}
