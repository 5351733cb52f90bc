#include "store/audit.h"

#include "store/query.h"

int store_audit_begin(struct store *db, const struct audit_entry *entry, struct audit_mark *out,
                      struct error *err)
{
    static const char sql[] =
        "INSERT INTO audit (tenant_id, region, key_id, request_id, action, sandbox_id, subject)"
        " VALUES ($1, $2, $3, $4, $5, $6, left($7, 1024)) RETURNING id, unix_us(at)";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(entry->tenant_id), P_TEXT(entry->region), P_TEXT(entry->key_id),
                           P_TEXT(entry->request_id), P_TEXT(entry->action),
                           P_TEXT(entry->sandbox_id), P_TEXT(entry->subject)),
                    err);
    if (!rows)
        return -1;
    struct row row = { rows };
    out->id = row_int(&row);
    out->at_us = row_int(&row);
    return 0;
}

int store_audit_finish(struct store *db, struct audit_mark mark, const char *outcome,
                       int64_t duration_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE audit SET outcome = $3, duration_ms = $4"
        " WHERE id = $1 AND at = from_unix_us($2)"
        " RETURNING set_config('synchronous_commit', 'off', true)";

    return store_change(
        db, sql, PARAMS(P_INT(mark.id), P_INT(mark.at_us), P_TEXT(outcome), P_INT(duration_ms)),
        err);
}
