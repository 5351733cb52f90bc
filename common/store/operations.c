#include "store/operations.h"

#include "store/moves_sql.h"
#include "store/query.h"

/* Far more than a backup lacks, and far too few for a lying node to use the ids up. */
#define MAX_SKIPPED_IDS 1000000000

int store_operation_add(struct store *db, const struct intent *intent, int64_t *id,
                        struct error *err)
{
    /* The lock makes one sandbox's ids rise in the order of their commits. */
    static const char sql[] =
        "WITH target AS (SELECT id, tenant_id, region FROM sandboxes WHERE id = $1 FOR UPDATE)"
        " INSERT INTO operations (sandbox_id, tenant_id, region, kind, operation, artifact_id,"
        "  request_id, deadline_at, idempotency_key, request_hash)"
        " SELECT id, tenant_id, region, $2, $3, $4, $5, now() + millis(nullif($6::bigint, 0))"
        ", $7, $8 FROM target RETURNING id";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(intent->sandbox_id), P_TEXT(operation_name(intent->operation)),
                           P_MESSAGE(intent->operation), P_TEXT(intent->artifact_id),
                           P_TEXT(intent->request_id), P_INT(intent->timeout_ms),
                           P_TEXT(intent->idempotency_key), P_BYTES(intent->request_hash)),
                    err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found: it has just ended",
                         intent->sandbox_id);
    *id = row_int(&(struct row){ rows });
    return 0;
}

static void read_error(struct row *row, struct error *out)
{
    enum error_code code = row_int(row);
    const char *message = row_text(row);
    error_format(out, code, "%s", message ? message : "");
}

int store_operation_outcome(struct store *db, int64_t id, struct error *outcome, struct error *err)
{
    static const char sql[] =
        "SELECT error_code, error_message FROM operations WHERE id = $1 AND state = 'done'";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_INT(id)), err);
    if (!rows || PQntuples(rows) == 0)
        return rows ? 0 : -1;
    auto_arena struct arena arena = { 0 };
    read_error(&(struct row){ rows, 0, &arena }, outcome);
    return 1;
}

int store_operation_by_key(struct store *db, const char *tenant_id, const char *idempotency_key,
                           struct arena *arena, struct keyed_operation *out, struct error *err)
{
    static const char sql[] =
        "SELECT id, sandbox_id, request_hash FROM operations"
        " WHERE tenant_id = $1 AND idempotency_key = $2";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(idempotency_key)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "no operation has that idempotency key");

    struct row row = { rows, 0, arena };
    out->id = row_int(&row);
    out->sandbox_id = row_text(&row);
    out->request_hash = row_bytes(&row);
    return 0;
}

static void read_due(struct row row, struct due_operation *out)
{
    out->id = row_int(&row);
    out->sandbox_id = row_text(&row);
    out->operation = row_message(&row, &control__operation__descriptor);
    out->request_id = row_text(&row);
    out->age_ms = row_int(&row);
    out->left_ms = row_int(&row);
    out->ever_sent = row_bool(&row);
    out->was_refused = row_bool(&row);
    read_error(&row, &out->refusal);
    out->node_id = row_text(&row);
    out->generation = row_int(&row);
    out->is_arriving = row_bool(&row);
    out->is_moving = row_bool(&row);
    bool wakes = row_bool(&row);
    out->waking_mib = wakes ? row_int(&row) : 0;
    out->waking_cpus = wakes ? row_int(&row) : 0;
}

int store_operations_due(struct store *db, const char *region, int64_t epoch, size_t limit,
                         struct arena *arena, struct due_operation **out, size_t *count,
                         struct error *err)
{
    static const char sql[] =
        "WITH due AS (SELECT o.*, o.kind IN " NEEDING_ROOM
        " AS needs_room,"
        "   s.node_id, s.generation, s.holds_memory, s.memory_mib, s.cpu_count,"
        "   s.is_arriving, " IS_FETCHED_ELSEWHERE
        " AS is_moving"
        "  FROM operations o JOIN sandboxes s ON s.id = o.sandbox_id"
        "   LEFT JOIN nodes n ON n.id = s.node_id"
        "  WHERE o.region = $1 AND o.state = 'queued' AND (o.kind = 'kill' OR s.killed_by IS NULL)"
        "  AND (o.deadline_at <= now() OR ("
        "   coalesce(o.not_before <= now(), true) AND (s.node_id IS NULL OR n.ready_epoch = $2)"
        "   AND (o.kind = 'kill' OR NOT " IS_LEAVING
        " AND NOT EXISTS (SELECT FROM operations earlier"
        "    WHERE earlier.sandbox_id = o.sandbox_id AND earlier.id < o.id"
        "    AND earlier.state <> 'done'))))),"
        " rivals AS (SELECT DISTINCT tenant_id FROM due WHERE needs_room),"
        " served AS MATERIALIZED (SELECT tenant_id, true AS needs_room,"
        "   (SELECT count(node_id) FROM sandboxes WHERE tenant_id = rivals.tenant_id"
        "    AND created_at > now() - interval '1 minute') AS lately"
        "  FROM rivals WHERE (SELECT count(*) FROM rivals) > 1)"
        " SELECT id, sandbox_id, operation, request_id, millis_in(now() - created_at),"
        "  coalesce(millis_in(deadline_at - now()), $4), ever_sent, refused_by <> '{}',"
        "  error_code, error_message, node_id, generation, is_arriving, is_moving,"
        "  needs_room AND NOT holds_memory, memory_mib, cpu_count"
        " FROM due LEFT JOIN served USING (tenant_id, needs_room) ORDER BY coalesce(lately, 0) +"
        "  row_number() OVER (PARTITION BY tenant_id, needs_room ORDER BY id), id LIMIT $3";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_TEXT(region), P_INT(epoch), P_INT(limit), P_INT(INT64_MAX)), err);
    return ROWS_READ(rows, read_due, arena, out, count);
}

int store_operation_restate(struct store *db, int64_t id, const Control__Operation *start,
                            struct error *err)
{
    static const char sql[] =
        "WITH start AS (UPDATE operations SET operation = $2, artifact_id = $3 WHERE id = $1"
        "  RETURNING sandbox_id)"
        " UPDATE sandboxes SET artifact_id = $3 FROM start WHERE id = sandbox_id";
    return store_change(
        db, sql, PARAMS(P_INT(id), P_MESSAGE(start), P_TEXT(start->start->artifact_id)), err);
}

int store_operation_mark_sent(struct store *db, int64_t id, struct error *err)
{
    static const char sql[] =
        "WITH sent AS (UPDATE operations SET state = 'sent', ever_sent = true"
        "  WHERE id = $1 AND state = 'queued' RETURNING sandbox_id, kind)"
        " UPDATE sandboxes SET may_be_awake = true FROM sent"
        " WHERE id = sandbox_id AND (in_transit OR kind IN ('resume', 'rollback'))";
    return store_defer(db, sql, PARAMS(P_INT(id)), err);
}

int store_operation_postpone(struct store *db, int64_t id, int64_t delay_ms, struct error *err)
{
    static const char sql[] =
        "UPDATE operations SET state = 'queued', not_before = now() + millis($2)"
        " WHERE id = $1 AND state <> 'done'";
    return store_change(db, sql, PARAMS(P_INT(id), P_INT(delay_ms)), err);
}

int store_operation_refused(struct store *db, int64_t id, const char *node_id,
                            const struct error *refusal, struct error *err)
{
    static const char sql[] =
        "UPDATE operations SET state = 'queued', ever_sent = false,"
        "  refused_by = refused_by || $2::text, error_code = $3, error_message = $4"
        " WHERE id = $1 AND state = 'sent'";
    return store_run(
        db, sql, PARAMS(P_INT(id), P_TEXT(node_id), P_INT(refusal->code), P_TEXT(refusal->message)),
        err);
}

int store_operation_finish(struct store *db, int64_t id, const struct error *failure,
                           struct error *err)
{
    static const char sql[] =
        "UPDATE operations SET state = 'done', done_at = now(), error_code = nullif($2, 0),"
        "  error_message = $3, idempotency_key = CASE WHEN $2 = 0 THEN idempotency_key END"
        " WHERE id = $1 AND state <> 'done'";
    return store_defer(db, sql,
                       PARAMS(P_INT(id), P_INT(failure ? failure->code : 0),
                              P_TEXT(failure ? failure->message : NULL)),
                       err);
}

int store_operations_recover(struct store *db, const char *region, struct error *err)
{
    static const char sql[] =
        "UPDATE operations SET state = 'queued' WHERE region = $1 AND state = 'sent'";
    return store_change(db, sql, PARAMS(P_TEXT(region)), err);
}

int store_operations_skip_past(struct store *db, uint64_t id, struct error *err)
{
    /* With room for the ids that others draw between this reading and the setting. */
    static const char sql[] =
        "SELECT setval('operations_id_seq', least($1, last_value + $2) + 10000)"
        " FROM operations_id_seq WHERE last_value < $1";
    return store_change(db, sql, PARAMS(P_INT(id), P_INT(MAX_SKIPPED_IDS)), err);
}
