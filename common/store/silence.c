#include "store/silence.h"

#include "store/moves_sql.h"
#include "store/query.h"

int store_node_disown(struct store *db, const char *node_id, int64_t epoch, struct error *err)
{
    static const char requeue[] =
        "UPDATE operations o SET state = 'queued' FROM sandboxes s"
        " WHERE s.id = o.sandbox_id AND s.node_id = $1 AND o.state = 'sent'";
    static const char unplace[] =
        "WITH start AS (UPDATE operations o SET ever_sent = false, refused_by = refused_by || $1::text"
        "  FROM sandboxes s WHERE s.id = o.sandbox_id AND s.node_id = $1 AND s.state = 'starting'"
        "   AND s.killed_by IS NULL AND o.kind = 'start' AND o.state = 'queued'"
        "   AND EXISTS (SELECT FROM nodes WHERE region = s.region AND id <> $1"
        "               AND ready_epoch = $2 AND state = 'active')"
        "  RETURNING s.id, s.node_id, s.region, s.generation),"
        " doomed AS (" DOOM("start") ")"
        " UPDATE sandboxes s SET node_id = NULL, generation = s.generation + 1, revision = -1"
        " FROM start WHERE s.id = start.id";

    if (store_change(db, requeue, PARAMS(P_TEXT(node_id)), err) < 0)
        return -1;
    return store_change(db, unplace, PARAMS(P_TEXT(node_id), P_INT(epoch)), err);
}

int store_node_refuse_waiting(struct store *db, const char *node_id, int64_t waited_ms,
                              const struct error *why, struct error *err)
{
    static const char sql[] =
        "UPDATE operations o SET state = 'done', done_at = now(), idempotency_key = NULL,"
        "  error_code = $3, error_message = $4 FROM sandboxes s"
        " WHERE s.id = o.sandbox_id AND s.node_id = $1 AND o.state = 'queued' AND NOT o.ever_sent"
        " AND o.deadline_at IS NOT NULL AND o.created_at < now() - millis($2)"
        " AND NOT " IS_FETCHED_ELSEWHERE;
    return store_change(
        db, sql, PARAMS(P_TEXT(node_id), P_INT(waited_ms), P_INT(why->code), P_TEXT(why->message)),
        err);
}

static void read_casualty(struct row row, struct casualty *out)
{
    out->sandbox_id = row_text(&row);
    out->was_killed = row_bool(&row);
}

int store_node_lose(struct store *db, const char *node_id, int64_t grace_ms, size_t limit,
                    struct arena *arena, struct casualty **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "WITH node AS (SELECT id, storage, lost_at FROM nodes WHERE id = $1"
        "  AND (state = 'removed' OR silent_since < now() - millis($2))),"
        " marked AS (UPDATE nodes SET lost_at = now() FROM node"
        "  WHERE nodes.id = node.id AND node.lost_at IS NULL),"
        " lost AS (SELECT s.* FROM sandboxes s JOIN node n ON n.id = s.node_id"
        "  WHERE NOT " IS_PORTABLE " LIMIT $3),"
        " doomed AS (" DOOM("lost") "),"
        " cut AS (INSERT INTO revocations (subject, tenant_id, region)"
        "  SELECT id, tenant_id, region FROM lost ON CONFLICT DO NOTHING)"
        " SELECT id, killed_by IS NOT NULL FROM lost";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(node_id), P_INT(grace_ms), P_INT(limit)), err);
    return ROWS_READ(rows, read_casualty, arena, out, count);
}
