#include "store/audit.h"

#include "store/query.h"

int store_audit_begin(struct store *db, const struct audit_entry *entry, struct audit_mark *out,
                      struct error *err)
{
    static const char sql[] =
        "INSERT INTO audit (tenant_id, region, key_id, request_id, action, sandbox_id, subject,"
        "  via, command, outcome) VALUES ($1, $2, $3, $4, $5, left($6, 64), left($7, 1024), $8,"
        "  (SELECT $9::text FROM tenants WHERE id = $1 AND audits_commands), $10)"
        " RETURNING id, unix_us(at)";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(entry->tenant_id), P_TEXT(entry->region), P_TEXT(entry->key_id),
                           P_TEXT(entry->request_id), P_TEXT(entry->action),
                           P_TEXT(entry->sandbox_id), P_TEXT(entry->subject), P_TEXT(entry->via),
                           P_TEXT(entry->command), P_TEXT(entry->is_done ? "ok" : NULL)),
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

    return store_run(db, sql,
                     PARAMS(P_INT(mark.id), P_INT(mark.at_us), P_TEXT(outcome), P_INT(duration_ms)),
                     err);
}

static void read_record(struct row row, struct audit_record *out)
{
    out->mark.id = row_int(&row);
    out->mark.at_us = row_int(&row);
    out->entry.key_id = row_text(&row);
    out->entry.via = row_text(&row);
    out->entry.request_id = row_text(&row);
    out->entry.action = row_text(&row);
    out->entry.sandbox_id = row_text(&row);
    out->entry.subject = row_text(&row);
    out->entry.command = row_text(&row);
    out->key_name = row_text(&row);
    out->outcome = row_text(&row);
    out->duration_ms = row_int(&row);
}

/* clang-format off */
#define LISTING(beyond, order)                                                                     \
    "SELECT id, unix_us(at), key_id, via, request_id, action, sandbox_id, subject, command,"       \
    "  (SELECT name FROM api_keys k WHERE k.id = key_id), outcome, duration_ms"                    \
    " FROM audit WHERE tenant_id = $1 AND ($2::text IS NULL OR sandbox_id = $2)"                   \
    " AND ($3::text IS NULL OR key_id = $3) AND at >= from_unix_ms($5)"                            \
    " AND ($4::text IS NULL OR $4 IN (action, split_part(action, '.', 1)))"                        \
    " AND ($7::bigint IS NULL OR (at, id) " beyond " (from_unix_us($6), $7))"                      \
    " ORDER BY at " order ", id " order " LIMIT $8"
/* clang-format on */

int store_audit_list(struct store *db, const struct audit_filter *filter, const struct page *page,
                     struct arena *arena, struct audit_record **out, size_t *count,
                     struct error *err)
{
    auto_result PGresult *rows = store_query_planned(
        db, page->oldest_first ? LISTING(">", "ASC") : LISTING("<", "DESC"),
        PARAMS(P_TEXT(filter->tenant_id), P_TEXT(filter->sandbox_id), P_TEXT(filter->key_id),
               P_TEXT(filter->action), P_INT(filter->since_ms), P_INT(page->after.created_us),
               P_TEXT(page->after.id), P_INT(page->limit)),
        err);
    return ROWS_READ(rows, read_record, arena, out, count);
}
