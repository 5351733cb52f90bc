#include "store/usage.h"

#include "store/query.h"

static void read_total(struct row row, struct usage_total *out)
{
    out->group = row_text(&row);
    out->key_name = row_text(&row);
    out->sandboxes = row_int(&row);
    out->running_ms = row_int(&row);
    out->vcpu_ms = row_int(&row);
    out->gib_ms = row_int(&row);
    out->gpu_ms = row_int(&row);
}

int store_usage_sum(struct store *db, const struct usage_filter *filter, size_t limit,
                    struct arena *arena, struct usage_total **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "WITH stretch AS ("
        "  SELECT since, at, tenant_id, key_id, sandbox_id, metadata, cpu_count, memory_mib,"
        "   gpu_count FROM usage"
        "  UNION ALL SELECT running_since, greatest(now(), running_since), tenant_id, created_by,"
        "   id, metadata, cpu_count, memory_mib, 0 FROM sandboxes"
        "  UNION ALL SELECT gpus_since, greatest(now(), gpus_since), tenant_id, created_by,"
        "   id, metadata, 0, 0, gpu_count FROM sandboxes WHERE gpu_count > 0),"
        " part AS (SELECT *, CASE WHEN $3::text IS NULL THEN key_id ELSE metadata ->> $3 END label,"
        "   millis_in(least(at, from_unix_ms($5)) - greatest(since, from_unix_ms($4))) ms"
        "  FROM stretch WHERE tenant_id = $1 AND ($2::text IS NULL OR key_id = $2)"
        "  AND at > from_unix_ms($4) AND since < from_unix_ms($5))"
        " SELECT label, (SELECT name FROM api_keys WHERE $3 IS NULL AND id = label),"
        "  count(DISTINCT sandbox_id), sum(ms) FILTER (WHERE gpu_count = 0),"
        "  sum(ms * cpu_count) vcpu_ms,"
        "  round(sum(ms * memory_mib) / 1024), sum(ms * gpu_count)"
        " FROM part GROUP BY label ORDER BY vcpu_ms DESC, label LIMIT $6";

    auto_result PGresult *rows = store_query_planned(
        db, sql,
        PARAMS(P_TEXT(filter->tenant_id), P_TEXT(filter->key_id), P_TEXT(filter->metadata_key),
               P_INT(filter->since_ms), P_INT(filter->until_ms), P_INT(limit)),
        err);
    return ROWS_READ(rows, read_total, arena, out, count);
}
