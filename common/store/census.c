#include "store/census.h"

#include "store/query.h"

static void read_census(struct row row, struct region_census *out)
{
    out->region = row_text(&row);
    out->leaders = row_int(&row);
    out->starting = row_int(&row);
    out->running = row_int(&row);
    out->paused = row_int(&row);
    out->open_operations = row_int(&row);
    out->oldest_operation_ms = row_int(&row);
    out->awaited_uploads = row_int(&row);
    out->damaged_artifacts = row_int(&row);
}

int store_census(struct store *db, struct arena *arena, struct region_census **out, size_t *count,
                 struct error *err)
{
    static const char sql[] =
        "SELECT region,"
        "  (SELECT count(*) FROM scheduler_leases WHERE region = r.region AND expires_at > now()),"
        "  starting, running, paused, open, oldest, awaited, damaged"
        " FROM (SELECT region FROM scheduler_leases UNION SELECT region FROM nodes) r"
        " LEFT JOIN (SELECT region, count(*) FILTER (WHERE state = 'starting') AS starting,"
        "   count(*) FILTER (WHERE state = 'running') AS running,"
        "   count(*) FILTER (WHERE state = 'paused') AS paused"
        "  FROM sandboxes WHERE killed_by IS NULL GROUP BY region) s USING (region)"
        " LEFT JOIN (SELECT region, count(*) AS open, millis_in(now() - min(created_at)) AS oldest"
        "  FROM operations WHERE state <> 'done' GROUP BY region) o USING (region)"
        " LEFT JOIN (SELECT region, count(*) FILTER (WHERE state = 'wanted') AS awaited,"
        "   count(*) FILTER (WHERE is_damaged) AS damaged"
        "  FROM stored_artifacts WHERE (state <> 'stored' OR is_damaged)"
        "   AND unreferenced_at IS NULL GROUP BY region) a USING (region)"
        " ORDER BY region";

    auto_result PGresult *rows = store_query(db, sql, NO_PARAMS, err);
    return ROWS_READ(rows, read_census, arena, out, count);
}
