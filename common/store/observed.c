#include "store/observed.h"

#include "base/text.h"
#include "store/build_reports.h"
#include "store/events.h"
#include "store/query.h"
#include "store/sandboxes.h"
#include "store/stored.h"

int store_sandbox_place(struct store *db, const char *id, const char *node_id, uint64_t *generation,
                        struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET node_id = $2, generation = generation + 1, revision = -1,"
        " gpu_ids = NULL"
        " WHERE id = $1 RETURNING generation";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id), P_TEXT(node_id)), err);
    if (!rows)
        return -1;
    *generation = PQntuples(rows) ? row_int(&(struct row){ rows }) : 0;
    return 0;
}

static int move_to_history(struct store *db, const Control__Status *status, struct error *err)
{
    static const char move[] =
        "WITH gone AS (DELETE FROM sandboxes WHERE id = $1 RETURNING *)"
        " INSERT INTO ended_sandboxes SELECT ended.* FROM gone,"
        "  jsonb_populate_record(NULL::ended_sandboxes, to_jsonb(gone) - 'sealed_config' ||"
        "   jsonb_build_object('ended_at', from_unix_ms($2), 'end_reason', $3::text)) ended";
    /* A statement of its own, so that it sees an operation whose commit the first waited for. */
    static const char close[] =
        "UPDATE operations SET state = 'done', done_at = now(), idempotency_key = NULL,"
        "  error_code = CASE WHEN kind <> 'kill' THEN $2::integer END,"
        "  error_message = format('sandbox ''%s'' was not found: it has ended (%s)', $1, $3::text)"
        " WHERE sandbox_id = $1 AND state <> 'done'";

    const char *id = status->sandbox_id, *reason = status->end_reason;
    if (store_defer(db, move, PARAMS(P_TEXT(id), P_INT(status->changed_ms), P_TEXT(reason)), err))
        return -1;
    if (store_defer(db, close, PARAMS(P_TEXT(id), P_INT(ERR_NOT_FOUND), P_TEXT(reason)), err) < 0)
        return -1;
    return store_build_close(db, status, err);
}

static int log_new_state(struct store *db, const Control__Status *status, struct error *err)
{
    const char *state = sandbox_state_name(status->state);
    auto_free char *message =
        xasprintf("sandbox %s%s%s%s%s", state, *status->end_reason ? ": " : "", status->end_reason,
                  *status->detail ? ": " : "", status->detail);
    struct sandbox_event event = { status->changed_ms, "info", state, message };
    return store_event_add(db, status->sandbox_id, NULL, &event, err);
}

int store_sandbox_observe(struct store *db, const char *node_id, const Control__Status *reported,
                          struct error *err)
{
    static const char sql[] =
        "WITH seen AS (UPDATE sandboxes s SET revision = $4, state = $5, holds_memory = $6,"
        "   gpus_since = coalesce(s.gpus_since,"
        "    CASE WHEN $5 = 'running' THEN from_unix_ms($8) END),"
        "   image_id = nullif($9, ''), in_transit = $10, is_arriving = false,"
        "   cannot_move = CASE WHEN $9 IN ('', s.image_id) THEN s.cannot_move END,"
        "   moving_to = CASE WHEN $9 = s.image_id THEN s.moving_to END,"
        "   move_after = CASE WHEN $9 = s.image_id THEN s.move_after END,"
        "   status = $7, observed_at = clock_timestamp(), running_since ="
        "    CASE WHEN $5 = 'running' THEN coalesce(s.running_since, from_unix_ms($8)) END"
        "  FROM sandboxes before WHERE s.id = $1 AND before.id = $1"
        "   AND ($2::text IS NULL OR (s.node_id = $2 AND s.generation = $3 AND s.revision < $4))"
        "  RETURNING before.*),"
        " ran AS (INSERT INTO usage"
        "  SELECT running_since, greatest(from_unix_ms($8), running_since),"
        "   tenant_id, region, created_by, id, metadata, cpu_count, memory_mib"
        "  FROM seen WHERE running_since IS NOT NULL AND $5 <> 'running'),"
        " held AS (INSERT INTO usage SELECT gpus_since, greatest(from_unix_ms($8), gpus_since),"
        "   tenant_id, region, created_by, id, metadata, 0, 0, gpu_count"
        "  FROM seen WHERE gpu_count > 0 AND gpus_since IS NOT NULL AND $5 = 'ended')"
        " SELECT state <> $5 FROM seen";

    /* To clients, quotas and usage, a move is no pause. */
    Control__Status shown = *reported;
    const Control__Status *status = &shown;
    shown.state = *reported->transit_from ? CONTROL__STATE__RUNNING : reported->state;
    bool holds_memory = status->state != CONTROL__STATE__PAUSED || status->frozen;
    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(status->sandbox_id), P_TEXT(node_id), P_INT(status->generation),
                           P_INT(status->revision), P_TEXT(sandbox_state_name(status->state)),
                           P_BOOL(holds_memory), P_MESSAGE(status), P_INT(status->changed_ms),
                           P_TEXT(status->image_id), P_BOOL(*status->transit_from)),
                    err);
    if (!rows)
        return -1;
    if (*status->image_id && store_stored_want_images(db, node_id, status->sandbox_id, err) < 0)
        return -1;
    if (PQntuples(rows) == 0 || !row_bool(&(struct row){ rows }))
        return 0;
    if (log_new_state(db, status, err) < 0)
        return -1;
    return status->state == CONTROL__STATE__ENDED ? move_to_history(db, status, err) : 0;
}

int store_sandbox_rebase(struct store *db, const char *id, const char *artifact_id,
                         struct error *err)
{
    static const char sql[] = "UPDATE sandboxes SET artifact_id = $2 WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_TEXT(artifact_id)), err);
}

int store_sandboxes_missing(struct store *db, const char *node_id, const char *const *present,
                            size_t present_count, int64_t quiet_ms, struct arena *arena,
                            const char ***out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id FROM sandboxes s WHERE node_id = $1 AND NOT is_arriving AND killed_by IS NULL"
        " AND (state <> 'starting' OR EXISTS (SELECT FROM builds WHERE sandbox_id = s.id))"
        " AND observed_at < clock_timestamp() - millis($3) EXCEPT SELECT unnest($2::text[])";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_TEXT(node_id), P_TEXTS(present, present_count), P_INT(quiet_ms)), err);
    return rows_texts(rows, arena, out, count);
}
