#include "store/pending_calls.h"

#include "store/query.h"

int store_pending_call_renew(struct store *db, const struct pending_call_row *call,
                             int64_t lease_ms, struct error *err)
{
    static const char sql[] =
        "WITH swept AS (DELETE FROM pending_calls WHERE request_id IN ("
        "  SELECT request_id FROM pending_calls WHERE leased_until < now() AND request_id <> $1"
        "  FOR UPDATE SKIP LOCKED))"
        " INSERT INTO pending_calls (request_id, tenant_id, region, handle, began_at, leased_until)"
        " VALUES ($1, $2, $3, $4, now() - millis($5), now() + millis($6))"
        " ON CONFLICT (request_id) DO UPDATE SET leased_until = excluded.leased_until";

    return store_change(db, sql,
                        PARAMS(P_TEXT(call->request_id), P_TEXT(call->tenant_id),
                               P_TEXT(call->region), P_BYTES(call->handle), P_INT(call->age_ms),
                               P_INT(lease_ms)),
                        err);
}

int store_pending_call_delete(struct store *db, const char *request_id, struct error *err)
{
    static const char sql[] = "DELETE FROM pending_calls WHERE request_id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(request_id)), err);
}

int store_pending_call_match(struct store *db, const struct pending_call_row *like,
                             struct arena *arena, const char **request_id, struct error *err)
{
    /* Two requests that were sent one after the other may be read in either order. */
    static const char sql[] =
        "SELECT request_id FROM pending_calls WHERE tenant_id = $1 AND handle = $2"
        " AND leased_until > now() AND began_at < now() - millis($3) + interval '100 ms' LIMIT 2";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_TEXT(like->tenant_id), P_BYTES(like->handle), P_INT(like->age_ms)), err);
    if (!rows)
        return -1;
    *request_id = PQntuples(rows) == 1 ? row_text(&(struct row){ rows, 0, arena }) : NULL;
    return 0;
}
