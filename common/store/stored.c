#include "store/stored.h"

#include "store/query.h"

#define TRANSFERS_PER_NODE "4"

/* Follows a SELECT of id, region, storage, tenant and node. A source that is lost is replaced. */
#define WANT(rows)                                                                                 \
    "INSERT INTO stored_artifacts AS old (id, region, storage, tenant_id, node_id) " rows          \
    " ON CONFLICT (id, region, storage) DO UPDATE SET node_id = excluded.node_id"                  \
    " WHERE NOT EXISTS (SELECT FROM nodes WHERE id = old.node_id AND ready_epoch IS NOT NULL)"

#define IS_PENDING "(state <> 'stored' OR is_damaged)"
/* The row of the transfer in $1 and $2. */
#define TRANSFERRED                                                                                \
    " id = $1 AND (region, storage) = (SELECT region, storage FROM nodes WHERE id = $2)"
#define TRANSFER(transfer) P_TEXT((transfer)->artifact_id), P_TEXT((transfer)->node_id)

#define IS_NAMED(id)                                                                               \
    "(EXISTS (SELECT FROM templates WHERE artifact_id = " id                                       \
    ")"                                                                                            \
    " OR EXISTS (SELECT FROM operations WHERE artifact_id = " id " AND state <> 'done'))"

int store_stored_want_artifacts(struct store *db, const char *region, struct error *err)
{
    static const char sql[] = WANT(
        "SELECT DISTINCT ON (id, storage) id, $1, storage, tenant_id, node_id FROM ("
        "  SELECT a.id, n.storage, a.tenant_id, n.id AS node_id FROM nodes n"
        "   JOIN artifact_copies c ON c.node_id = n.id"
        "   JOIN artifacts a ON a.id = c.artifact_id AND a.region = c.region"
        "  WHERE n.region = $1 AND n.storage IS NOT NULL AND n.ready_epoch IS NOT NULL"
        "   AND a.state = 'ready' AND " IS_NAMED("a.id")
        "  UNION ALL SELECT base_id, above.storage, above.tenant_id, node_id"
        "  FROM stored_artifacts above JOIN nodes n ON n.id = node_id"
        "  WHERE above.region = $1 AND above.state = 'stored' AND base_id IS NOT NULL"
        "   AND n.ready_epoch IS NOT NULL) held"
        " WHERE NOT EXISTS (SELECT FROM stored_artifacts WHERE (id, region, storage) ="
        "  (held.id, $1, held.storage) AND NOT " IS_PENDING ")");
    return store_change(db, sql, PARAMS(P_TEXT(region)), err);
}

int store_stored_want_images(struct store *db, const char *node_id, const char *sandbox_id,
                             struct error *err)
{
#define IMAGES                                                                                     \
    "SELECT image_id, s.region, storage, s.tenant_id, n.id FROM sandboxes s"                       \
    " JOIN nodes n ON n.id = node_id WHERE n.id = $1 AND storage IS NOT NULL"                      \
    " AND image_id IS NOT NULL AND gpu_count = 0"
    if (!sandbox_id)
        return store_change(db, WANT(IMAGES), PARAMS(P_TEXT(node_id)), err);
    return store_change(db, WANT(IMAGES " AND s.id = $2"),
                        PARAMS(P_TEXT(node_id), P_TEXT(sandbox_id)), err);
#undef IMAGES
}

static void read_transfer(struct row row, struct transfer *out)
{
    out->artifact_id = row_text(&row);
    out->node_id = row_text(&row);
    bool erases = row_bool(&row), repairs = row_bool(&row);
    out->action = erases    ? CONTROL__TRANSFER__ACTION__ERASE
                  : repairs ? CONTROL__TRANSFER__ACTION__REPAIR
                            : CONTROL__TRANSFER__ACTION__UPLOAD;
    out->is_urgent = row_bool(&row);
}

int store_transfers_claim(struct store *db, const char *region, int64_t epoch, int64_t lease_ms,
                          struct arena *arena, struct transfer **out, size_t *count,
                          struct error *err)
{
    /* Any node can erase. What a sandbox in transit waits for does not queue. */
    static const char sql[] =
        "WITH ready AS (SELECT id, storage FROM nodes WHERE region = $1 AND ready_epoch = $2),"
        " hurried AS (SELECT unnest(ARRAY[image_id, base_id]) AS id FROM sandboxes s"
        "  JOIN stored_artifacts a ON a.id = image_id WHERE s.region = $1 AND in_transit),"
        " pending AS (SELECT a.*, a.id IN (SELECT id FROM hurried) IS TRUE AS is_urgent,"
        "   (SELECT id FROM ready WHERE storage = a.storage"
        "    AND (a.state = 'erasing' OR id = node_id) ORDER BY id LIMIT 1) AS worker"
        "  FROM stored_artifacts a WHERE region = $1 AND " IS_PENDING
        "   AND (is_sent OR due_at <= now())),"
        " queue AS (SELECT *, row_number() OVER (PARTITION BY worker"
        "   ORDER BY is_sent DESC, state = 'erasing', due_at) AS place"
        "  FROM pending WHERE worker IS NOT NULL)"
        " UPDATE stored_artifacts a SET is_sent = true, due_at = now() + millis($3) FROM queue q"
        " WHERE (a.id, a.region, a.storage) = (q.id, q.region, q.storage) AND q.due_at <= now()"
        "  AND (is_urgent OR place <= " TRANSFERS_PER_NODE
        ")"
        " RETURNING a.id, worker, a.state = 'erasing', a.is_damaged, is_urgent";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(region), P_INT(epoch), P_INT(lease_ms)), err);
    return ROWS_READ(rows, read_transfer, arena, out, count);
}

int store_transfers_recover(struct store *db, const char *region, struct error *err)
{
    static const char sql[] =
        "UPDATE stored_artifacts SET due_at = now() WHERE region = $1 AND is_sent AND " IS_PENDING;
    return store_change(db, sql, PARAMS(P_TEXT(region)), err);
}

int store_transfer_uploaded(struct store *db, const struct transfer *transfer, const char *base_id,
                            struct error *err)
{
    static const char sql[] =
        "WITH done AS (UPDATE stored_artifacts SET state = 'stored', is_damaged = false,"
        "  is_sent = false, problem = NULL, failing_since = NULL, base_id = nullif($3, '')"
        "  WHERE" TRANSFERRED " AND state <> 'erasing' RETURNING *) " WANT(
            "SELECT base_id, region, storage, tenant_id, $2 FROM done WHERE base_id IS NOT NULL");
    return store_change(db, sql, PARAMS(TRANSFER(transfer), P_TEXT(base_id)), err);
}

int store_transfer_erased(struct store *db, const struct transfer *transfer, struct error *err)
{
    static const char sql[] =
        "DELETE FROM stored_artifacts WHERE" TRANSFERRED " AND state = 'erasing'";
    return store_change(db, sql, PARAMS(TRANSFER(transfer)), err);
}

int store_transfer_postpone(struct store *db, const struct transfer *transfer,
                            const struct error *failure, int64_t delay_ms, struct error *err)
{
    static const char sql[] =
        "WITH copy AS (DELETE FROM artifact_copies WHERE $5 AND artifact_id = $1 AND node_id = $2)"
        " UPDATE stored_artifacts SET is_sent = false, due_at = now() + millis($3),"
        "  problem = coalesce($4, problem), node_id = CASE WHEN NOT $5 THEN node_id END"
        " WHERE" TRANSFERRED;
    return store_change(db, sql,
                        PARAMS(TRANSFER(transfer), P_INT(delay_ms),
                               P_TEXT(failure ? failure->message : NULL),
                               P_BOOL(failure && failure->code == ERR_NOT_FOUND)),
                        err);
}

int store_transfer_missed(struct store *db, const struct transfer *transfer, int64_t patience_ms,
                          struct error *err)
{
    static const char sql[] =
        "WITH missed AS (UPDATE stored_artifacts SET failing_since = coalesce(failing_since, now())"
        "  WHERE" TRANSFERRED
        " RETURNING failing_since)"
        " SELECT WHERE NOT EXISTS (SELECT FROM missed WHERE failing_since > now() - millis($3))";
    return store_run(db, sql, PARAMS(TRANSFER(transfer), P_INT(patience_ms)), err);
}

int store_stored_judge(struct store *db, const char *artifact_id, const char *node_id,
                       bool is_damaged, struct error *err)
{
    static const char sql[] =
        "UPDATE stored_artifacts SET is_damaged = $3, is_sent = false, due_at = now()"
        " WHERE" TRANSFERRED " AND state = 'stored' AND is_damaged <> $3";
    return store_change(db, sql, PARAMS(P_TEXT(artifact_id), P_TEXT(node_id), P_BOOL(is_damaged)),
                        err);
}

int store_stored_collect(struct store *db, const char *region, int64_t grace_ms, struct error *err)
{
    /* An image also stays while a sandbox runs on it, whose next pause would upload it again. */
    static const char mark[] =
        "UPDATE stored_artifacts a"
        " SET unreferenced_at = CASE WHEN unreferenced_at IS NULL THEN now() END"
        " WHERE region = $1 AND state <> 'erasing' AND (unreferenced_at IS NOT NULL) = (" IS_NAMED("a.id")
        "  OR EXISTS (SELECT FROM sandboxes WHERE image_id = a.id)"
        "  OR (base_id IS NULL AND EXISTS (SELECT FROM sandboxes WHERE artifact_id = a.id))"
        "  OR EXISTS (SELECT FROM stored_artifacts WHERE base_id = a.id AND region = $1"
        "             AND storage = a.storage AND state <> 'erasing'))";
    static const char sweep[] =
        "UPDATE stored_artifacts SET state = 'erasing', due_at = now(), is_sent = false"
        " WHERE region = $1 AND state <> 'erasing' AND unreferenced_at < now() - millis($2)"
        " AND NOT (is_sent AND due_at > now())";

    if (store_change(db, mark, PARAMS(P_TEXT(region)), err) < 0)
        return -1;
    return store_change(db, sweep, PARAMS(P_TEXT(region), P_INT(grace_ms)), err);
}
