#include "store/moves.h"

#include "store/moves_sql.h"
#include "store/query.h"

#define WITH_NODE " FROM sandboxes s JOIN nodes n ON n.id = s.node_id"
#define OPEN_ORDER "SELECT FROM operations WHERE sandbox_id = s.id AND state <> 'done'"
/* Longer than a restart of the node's agent takes. */
#define IS_SILENT "(n.state = 'removed' OR n.silent_since < now() - interval '5 s')"
/* Matches the index sandboxes_on_the_move. */
#define IS_ON_THE_MOVE "(s.in_transit OR s.is_arriving OR s.moving_to IS NOT NULL)"

static void read_traveller(struct row row, struct traveller *out)
{
    out->sandbox_id = row_text(&row);
    out->node_id = row_text(&row);
    out->status = row_message(&row, &control__status__descriptor);
    out->memory_mib = row_int(&row);
    out->cpu_count = row_int(&row);
    out->moving_to = row_text(&row);
    out->upload_problem = row_text(&row);
    out->is_drained_out = row_bool(&row);
    out->has_storage = row_bool(&row);
    out->has_gpus = row_bool(&row);
    out->is_portable = row_bool(&row);
    out->has_orders = row_bool(&row);
    out->will_wake = row_bool(&row);
}

int store_travellers_due(struct store *db, const char *region, int64_t epoch, size_t limit,
                         struct arena *arena, struct traveller **out, size_t *count,
                         struct error *err)
{
    static const char sql[] =
        "WITH wanted AS (SELECT s.id" WITH_NODE
        "   WHERE n.region = $1 AND n.state = 'draining' AND n.ready_epoch = $2"
        "   AND s.cannot_move IS NULL AND s.state <> 'starting' AND s.killed_by IS NULL"
        "  UNION SELECT s.id" WITH_NODE
        "   WHERE n.region = $1 AND (n.state = 'removed' OR n.lost_at IS NOT NULL) AND " IS_PORTABLE
        "  UNION SELECT s.id" WITH_NODE "   WHERE s.region = $1 AND s.in_transit AND " IS_SILENT
        " AND " IS_PORTABLE "  UNION SELECT s.id" WITH_NODE
        " JOIN operations o ON o.sandbox_id = s.id"
        "   WHERE o.region = $1 AND o.state = 'queued' AND " IS_PORTABLE " AND (" IS_SILENT
        "    OR (n.ready_epoch = $2 AND o.kind IN ('resume', 'rollback')"
        "        AND o.created_at < now() - interval '1 s'))),"
        " busy AS (SELECT s.id FROM sandboxes s WHERE s.region = $1 AND " IS_ON_THE_MOVE
        "   AND (s.in_transit OR " IS_FETCHED_ELSEWHERE
        ")"
        "  UNION SELECT sandbox_id FROM operations"
        "   WHERE region = $1 AND state <> 'done' AND kind = 'depart'),"
        " due AS (SELECT s.id FROM wanted JOIN sandboxes s USING (id)"
        "  WHERE coalesce(s.move_after <= now(), true)),"
        " chosen AS (SELECT id FROM due WHERE id IN (SELECT id FROM busy)"
        "  UNION ALL (SELECT id FROM due JOIN sandboxes s USING (id)"
        "   WHERE id NOT IN (SELECT id FROM busy) ORDER BY s.move_after NULLS FIRST"
        "   LIMIT greatest(1, $3 - (SELECT count(*) FROM busy))))"
        " SELECT s.id, s.node_id, s.status, s.memory_mib, s.cpu_count, s.moving_to,"
        "  (SELECT coalesce(a.problem, base.problem) FROM stored_artifacts a"
        "   LEFT JOIN stored_artifacts base"
        "    ON (base.id, base.region, base.storage) = (a.base_id, a.region, a.storage)"
        "   WHERE (a.id, a.region, a.storage) = (s.image_id, s.region, n.storage)),"
        "  n.state = 'draining' AND n.ready_epoch = $2 AND s.cannot_move IS NULL,"
        "  n.storage IS NOT NULL, s.gpu_count > 0, " IS_PORTABLE ", EXISTS (" OPEN_ORDER
        "),"
        "  s.in_transit OR EXISTS (" OPEN_ORDER " AND kind IN ('resume', 'rollback'))" WITH_NODE
        " WHERE s.id IN (SELECT id FROM chosen)";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(region), P_INT(epoch), P_INT(limit)), err);
    return ROWS_READ(rows, read_traveller, arena, out, count);
}

int store_traveller_wait(struct store *db, const char *sandbox_id, const char *moving_to,
                         int64_t delay_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET moving_to = $2, move_after = now() + millis($3) WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(sandbox_id), P_TEXT(moving_to), P_INT(delay_ms)),
                        err);
}

int store_traveller_turn_back(struct store *db, const char *image_id, const char *why_not,
                              int64_t delay_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes s SET move_after = CASE WHEN n.state <> 'draining' OR $2::text IS NULL"
        "   THEN now() + millis($3) END,"
        "  moving_to = CASE WHEN $2::text IS NULL THEN moving_to END,"
        "  cannot_move = CASE WHEN n.state = 'draining' THEN coalesce($2, cannot_move) END"
        " FROM nodes n WHERE n.id = s.node_id AND image_id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(image_id), P_TEXT(why_not), P_INT(delay_ms)), err);
}

int store_traveller_give_up(struct store *db, const char *sandbox_id, const char *why,
                            struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes s SET cannot_move = $2, moving_to = NULL, move_after = NULL FROM nodes n"
        " WHERE s.id = $1 AND n.id = s.node_id AND n.state = 'draining'";
    return store_change(db, sql, PARAMS(P_TEXT(sandbox_id), P_TEXT(why)), err);
}

int store_traveller_move(struct store *db, const char *image_id, const char *node_id, int64_t epoch,
                         struct error *err)
{
    static const char sql[] =
        "WITH target AS (SELECT id, name FROM nodes WHERE id = $2 AND ready_epoch = $3"
        "  AND state = 'active'),"
        " mover AS (SELECT s.id, s.tenant_id, s.region, s.node_id, s.generation, n.state" WITH_NODE
        ", target  WHERE s.image_id = $1 AND s.moving_to = $2 AND " IS_PORTABLE
        "  AND NOT EXISTS (" OPEN_ORDER
        " AND state = 'sent')),"
        " doomed AS (" DOOM("mover WHERE state <> 'removed'") "),"
        " logged AS (INSERT INTO sandbox_events (tenant_id, region, sandbox_id, at, level, kind,"
        "  message) SELECT tenant_id, region, id, now(), 'info', 'moved',"
        "  'sandbox moved to another node' FROM mover),"
        " source AS (UPDATE stored_artifacts SET node_id = $2, failing_since = NULL FROM mover"
        "  WHERE stored_artifacts.id = $1)"
        " UPDATE sandboxes s SET node_id = $2, generation = s.generation + 1, revision = -1,"
        "  is_arriving = true, moving_to = NULL, move_after = NULL, cannot_move = NULL"
        " FROM mover WHERE s.id = mover.id";

    int moved = store_run(db, sql, PARAMS(P_TEXT(image_id), P_TEXT(node_id), P_INT(epoch)), err);
    return moved == 0 ? store_traveller_turn_back(db, image_id, NULL, 0, err) : MIN(moved, 0);
}

int store_travellers_to_nudge(struct store *db, const char *region, int64_t epoch, int64_t again_ms,
                              struct arena *arena, const char ***ids, size_t *count,
                              struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes s SET move_after = now() + millis($3) FROM nodes n"
        " WHERE n.id = s.node_id AND s.region = $1 AND " IS_ON_THE_MOVE
        " AND (s.in_transit OR s.is_arriving) AND n.ready_epoch = $2 AND s.killed_by IS NULL"
        " AND NOT " IS_LEAVING " AND NOT EXISTS (" OPEN_ORDER
        ")"
        " AND (s.moving_to IS NOT NULL OR coalesce(s.move_after <= now(), true)) RETURNING s.id";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(region), P_INT(epoch), P_INT(again_ms)), err);
    return rows_texts(rows, arena, ids, count);
}

Control__Arrival *store_traveller_arrival(struct store *db, const char *sandbox_id,
                                          struct arena *arena, struct error *err)
{
    static const char sql[] = "SELECT status, resources, egress FROM sandboxes WHERE id = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
    if (!rows)
        return NULL;
    Control__Arrival *arrival = MESSAGE_NEW(arena, control__arrival);
    if (PQntuples(rows) == 0)
        return arrival;
    struct row row = { rows, 0, arena };
    arrival->status = row_message(&row, &control__status__descriptor);
    arrival->resources = row_message(&row, &control__resources__descriptor);
    arrival->egress = row_message(&row, &control__egress__descriptor);
    return arrival;
}

int store_traveller_heard(struct store *db, const char *sandbox_id, struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET may_be_awake = false WHERE id = $1 AND may_be_awake";
    return store_change(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
}
