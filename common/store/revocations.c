#include "store/revocations.h"

#include "store/query.h"

int store_revocation_add(struct store *db, const char *subject, const char *tenant_id,
                         const char *region, struct error *err)
{
    static const char sql[] =
        "INSERT INTO revocations (subject, tenant_id, region) VALUES ($1, $2, $3)"
        " ON CONFLICT DO NOTHING";
    return store_change(db, sql, PARAMS(P_TEXT(subject), P_TEXT(tenant_id), P_TEXT(region)), err);
}

int store_revocations_replay(struct store *db, int64_t past_ms, store_woken_fn *woken,
                             void *context, int64_t *next_ms, struct error *err)
{
    static const char sql[] =
        "SELECT subject, CASE WHEN at > now() THEN millis_in(at - now()) + 1 END FROM revocations"
        " WHERE at BETWEEN now() - millis($1) AND now() + millis($2) ORDER BY at";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_INT(past_ms), P_INT(REVOCATION_MEMORY_MS)), err);
    if (!rows)
        return -1;
    *next_ms = REVOCATION_MEMORY_MS;
    for (int i = 0; i < PQntuples(rows); i++) {
        int64_t left_ms = row_int(&(struct row){ rows, i, .column = 1 });
        if (left_ms > 0) {
            *next_ms = left_ms;
            break;
        }
        woken(context, CHANNEL_REVOKED, PQgetvalue(rows, i, 0));
    }
    return 0;
}
