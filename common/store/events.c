#include "store/events.h"

#include "store/query.h"

int store_event_add(struct store *db, const char *sandbox_id, const char *node_id,
                    const struct sandbox_event *event, struct error *err)
{
    static const char sql[] =
        "INSERT INTO sandbox_events (tenant_id, region, sandbox_id, at, level, kind, message)"
        " SELECT tenant_id, region, id, from_unix_ms($3), $4, $5, $6"
        " FROM (SELECT id, tenant_id, region, node_id FROM sandboxes"
        "       UNION ALL SELECT id, tenant_id, region, node_id FROM ended_sandboxes) s"
        " WHERE id = $1 AND ($2::text IS NULL OR node_id = $2)";

    return store_defer(db, sql,
                       PARAMS(P_TEXT(sandbox_id), P_TEXT(node_id), P_INT(event->time_ms),
                              P_TEXT(event->level), P_TEXT(event->kind), P_TEXT(event->message)),
                       err);
}

int store_notice_add(struct store *db, const char *sandbox_id, const char *node_id,
                     const struct sandbox_event *event, struct error *err)
{
    static const char sql[] =
        "DELETE FROM sandbox_events WHERE sandbox_id = $1 AND kind = $2 AND id <= ("
        " SELECT id FROM sandbox_events WHERE sandbox_id = $1 AND kind = $2"
        " ORDER BY id DESC OFFSET $3 LIMIT 1)";

    if (store_event_add(db, sandbox_id, node_id, event, err) < 0)
        return -1;
    return store_defer(
        db, sql, PARAMS(P_TEXT(sandbox_id), P_TEXT(event->kind), P_INT(MAX_NOTICES_OF_KIND)), err);
}

/* clang-format off */
#define LINES(bound, order)                                                                        \
    "SELECT unix_ms(at), level, kind, message FROM ("                                              \
    "  SELECT id, sandbox_id, at, level, kind, message FROM sandbox_events"                        \
    "  UNION ALL SELECT id, sandbox_id, at,"                                                       \
    "   CASE WHEN outcome <> 'ok' THEN 'warn' ELSE 'info' END, action,"                            \
    "   concat_ws(' ', action, nullif(subject, ''), '(' || nullif(outcome, 'ok') || ')')"          \
    "  FROM audit WHERE tenant_id = $4) line"                                                      \
    " WHERE sandbox_id = $1 AND at " bound " ORDER BY at " order ", id " order " LIMIT $3"
/* clang-format on */

static void read_event(struct row row, struct sandbox_event *out)
{
    out->time_ms = row_int(&row);
    out->level = row_text(&row);
    out->kind = row_text(&row);
    out->message = row_text(&row);
}

int store_events_list(struct store *db, const char *tenant_id, const char *sandbox_id,
                      struct event_range range, struct arena *arena, struct sandbox_event **out,
                      size_t *count, struct error *err)
{
    const char *sql = range.is_backward ? LINES("< from_unix_ms($2 + 1::bigint)", "DESC")
                                        : LINES(">= from_unix_ms($2)", "ASC");
    auto_result PGresult *rows = store_query(
        db, sql,
        PARAMS(P_TEXT(sandbox_id), P_INT(range.from_ms), P_INT(range.limit), P_TEXT(tenant_id)),
        err);
    return ROWS_READ(rows, read_event, arena, out, count);
}
