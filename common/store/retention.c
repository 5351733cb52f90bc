#include "store/retention.h"

#include "store/query.h"
#include "store/revocations.h"

#define OUTCOME_WAIT_MS 10000 /* for the API to read it, however short the history is */

int store_forget_old(struct store *db, const char *region, int64_t history_ms, struct error *err)
{
    static const char sql[] =
        "WITH operation AS (DELETE FROM operations WHERE id IN (SELECT id FROM operations"
        "   WHERE region = $1 AND state = 'done' AND done_at < now() - millis($5)"
        "   AND (idempotency_key IS NULL OR done_at < now() - millis($2)) LIMIT 5000)),"
        " revocation AS (DELETE FROM revocations WHERE region = $1 AND at < now() - millis($4)),"
        " ended AS (DELETE FROM ended_sandboxes WHERE id IN (SELECT id FROM ended_sandboxes"
        "   WHERE region = $1 AND ended_at < now() - millis($3) LIMIT 2000) RETURNING id)"
        " DELETE FROM sandbox_events USING ended WHERE sandbox_id = ended.id";

    return store_change(
        db, sql,
        PARAMS(P_TEXT(region), P_INT(OPERATION_RETENTION_MS), P_INT(history_ms),
               P_INT(REVOCATION_MEMORY_MS),
               P_INT(MIN(MAX(history_ms, OUTCOME_WAIT_MS), OPERATION_RETENTION_MS))),
        err);
}

int store_forget_records(struct store *db, int64_t audit_ms, int64_t usage_ms, struct error *err)
{
    static const char weeks[] =
        "SELECT turn_partitions('audit', now() - millis($1)),"
        " turn_partitions('usage', now() - millis($2))";
    /* Usage may outstay its time by a week, but the trail is held to the minute. */
    static const char rows[] =
        "WITH trail AS (DELETE FROM audit WHERE at < now() - millis($1) AND (at, id) IN"
        "  (SELECT at, id FROM audit WHERE at < now() - millis($1) LIMIT 5000))"
        " DELETE FROM usage_default WHERE at < now() - millis($2)";

    if (store_change(db, weeks, PARAMS(P_INT(audit_ms), P_INT(usage_ms)), err) < 0)
        return -1;
    return store_change(db, rows, PARAMS(P_INT(audit_ms), P_INT(usage_ms)), err);
}
