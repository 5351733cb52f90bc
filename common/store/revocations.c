#include "store/revocations.h"

#include "store/query.h"

int store_revocation_add(struct store *db, const char *subject, const char *tenant_id,
                         const char *region, struct error *err)
{
    static const char sql[] =
        "WITH old AS (DELETE FROM revocations WHERE at < now() - interval '1 day' AND subject <> "
        "$1)"
        " INSERT INTO revocations (subject, tenant_id, region) VALUES ($1, $2, $3)"
        " ON CONFLICT DO NOTHING";
    return store_change(db, sql, PARAMS(P_TEXT(subject), P_TEXT(tenant_id), P_TEXT(region)), err);
}

int store_revocations_replay(struct store *db, store_woken_fn *woken, void *context,
                             struct error *err)
{
    auto_result PGresult *rows =
        store_query(db, "SELECT subject FROM revocations ORDER BY at", NO_PARAMS, err);
    for (int i = 0; rows && i < PQntuples(rows); i++)
        woken(context, CHANNEL_REVOKED, PQgetvalue(rows, i, 0));
    return rows ? 0 : -1;
}
