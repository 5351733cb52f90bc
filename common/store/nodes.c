#include "store/nodes.h"

#include "store/operations.h"
#include "store/query.h"

static void read_node(struct row row, struct node_record *out)
{
    out->id = row_text(&row);
    out->region = row_text(&row);
    out->credential_hash = row_bytes(&row);
    out->control_url = row_text(&row);
    out->stream_address = row_text(&row);
    out->journal_cursor = row_int(&row);
    out->is_removed = row_bool(&row);
    out->has_doomed_strays = row_bool(&row);
}

int store_nodes_list(struct store *db, const char *region, struct arena *arena,
                     struct node_record **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id, region, credential_hash, control_url, stream_address,"
        "  journal_cursor, state = 'removed',"
        "  EXISTS (SELECT FROM strays WHERE node_id = n.id AND is_doomed)"
        " FROM nodes n WHERE region = $1"
        " AND (state <> 'removed' OR EXISTS (SELECT FROM sandboxes WHERE node_id = n.id))";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(region)), err);
    return ROWS_READ(rows, read_node, arena, out, count);
}

int store_node_describe(struct store *db, const char *id, const Control__Inventory *inventory,
                        struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET software = $2, cpu_count = $3, memory_mib = $4, runtimes = $5,"
        "  start_slots = $6, storage = nullif($7, ''), runtime_versions = $8 WHERE id = $1";

    return store_change(db, sql,
                        PARAMS(P_TEXT(id), P_TEXT(inventory->software), P_INT(inventory->cpu_count),
                               P_INT(inventory->memory_mib),
                               P_TEXTS(inventory->runtimes, inventory->n_runtimes),
                               P_INT(inventory->start_slots), P_TEXT(inventory->storage),
                               P_TEXTS(inventory->runtime_versions, inventory->n_runtime_versions)),
                        err);
}

int store_node_seen(struct store *db, const char *id, uint64_t journal_cursor, int64_t ready_epoch,
                    struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET journal_cursor = $2,"
        "  ready_epoch = CASE WHEN state <> 'removed' THEN nullif($3::bigint, 0) END,"
        "  seen_at = now(), silent_since = NULL, problem = NULL, is_foreign = false, lost_at = NULL"
        " WHERE id = $1";
    return store_defer(db, sql, PARAMS(P_TEXT(id), P_INT(journal_cursor), P_INT(ready_epoch)), err);
}

int store_node_silent(struct store *db, const char *id, const char *problem, bool is_foreign,
                      struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET ready_epoch = NULL, silent_since = coalesce(silent_since, now()),"
        "  problem = $2, is_foreign = $3 WHERE id = $1 AND problem IS DISTINCT FROM $2";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_TEXT(problem), P_BOOL(is_foreign)), err);
}

/* clang-format off */
/* `wish` selects a region, artifact_id, refused_by and gpu_memory_mib. $1 is the epoch. */
#define CANDIDATES(wish) \
    "WITH coming AS (SELECT s.node_id," \
    "   sum(s.memory_mib) FILTER (WHERE NOT s.holds_memory) AS memory_mib," \
    "   sum(s.cpu_count) FILTER (WHERE s.state = 'paused') AS cpu_count," \
    "   count(*) FILTER (WHERE kind = 'start') AS starts" \
    "  FROM operations o JOIN sandboxes s ON s.id = o.sandbox_id" \
    "  WHERE o.state <> 'done' AND ever_sent AND kind IN " NEEDING_ROOM \
    " GROUP BY s.node_id)" \
    " SELECT n.id, array_to_string(n.runtimes, ',')," \
    "  n.memory_mib, n.held_mib + coalesce(coming.memory_mib, 0)," \
    "  n.cpu_count, n.held_cpus + coalesce(coming.cpu_count, 0)," \
    "  cards.fitting, cards.free," \
    "  o.artifact_id IS NULL OR copy.id IS NOT NULL, nullif(copy.id, o.artifact_id)," \
    "  EXISTS (SELECT FROM whole_artifacts w" \
    "   WHERE (w.id, w.storage) = (o.artifact_id, n.storage) AND w.region = coalesce(" \
    "    (SELECT region FROM artifacts WHERE id = w.id AND tenant_id <> '" SYSTEM_TENANT "'" \
    "     ORDER BY region = n.region DESC LIMIT 1), n.region))," \
    "  n.id = ANY (o.refused_by), n.state <> 'active', starts >= nullif(start_slots, 0)" \
    " FROM (" wish ") o JOIN nodes n USING (region) LEFT JOIN coming ON coming.node_id = n.id" \
    "  LEFT JOIN artifacts wanted ON wanted.id = o.artifact_id AND wanted.region = o.region" \
    "  LEFT JOIN LATERAL (SELECT a.id FROM artifacts a JOIN artifact_copies c" \
    "    ON c.artifact_id = a.id AND c.node_id = n.id AND c.region = a.region" \
    "   WHERE a.id = o.artifact_id OR a.name = wanted.name" \
    "   ORDER BY a.id = o.artifact_id DESC LIMIT 1) copy ON true," \
    "  LATERAL (SELECT count(*) AS fitting, count(*) - count(sandbox_id) AS free FROM gpu_holders" \
    "   WHERE node_id = n.id AND memory_mib >= o.gpu_memory_mib) cards" \
    " WHERE n.ready_epoch = $1 AND n.state <> 'removed'"
#define WISH_OF_OPERATION \
    "SELECT o.*, gpu_memory_mib FROM operations o JOIN sandboxes s ON s.id = sandbox_id WHERE o.id = $2"
/* clang-format on */

static void read_candidate(struct row row, struct candidate *out)
{
    out->id = row_text(&row);
    out->runtimes = row_text(&row);
    out->memory_mib = row_int(&row);
    out->reserved_mib = row_int(&row);
    out->cpu_count = row_int(&row);
    out->reserved_cpus = row_int(&row);
    out->fitting_gpus = row_int(&row);
    out->free_fitting_gpus = row_int(&row);
    out->has_artifact = row_bool(&row);
    out->stand_in = row_text(&row);
    out->can_fetch = row_bool(&row);
    out->has_refused = row_bool(&row);
    out->is_closed = row_bool(&row);
    out->is_busy = row_bool(&row);
}

int store_node_candidates(struct store *db, int64_t epoch, int64_t operation_id,
                          const struct node_sample *among, struct arena *arena,
                          struct candidate **out, size_t *count, struct error *err)
{
    static const char of_all[] = CANDIDATES(WISH_OF_OPERATION);
    static const char of_some[] = CANDIDATES(WISH_OF_OPERATION) " AND n.id = ANY ($3)";
    auto_result PGresult *rows =
        among
            ? store_query(
                  db, of_some,
                  PARAMS(P_INT(epoch), P_INT(operation_id), P_TEXTS(among->ids, among->count)), err)
            : store_query(db, of_all, PARAMS(P_INT(epoch), P_INT(operation_id)), err);
    return ROWS_READ(rows, read_candidate, arena, out, count);
}

int store_move_candidates(struct store *db, int64_t epoch, const char *sandbox_id,
                          const char *runtime, struct arena *arena, struct candidate **out,
                          size_t *count, struct error *err)
{
    static const char sql[] = CANDIDATES(
        "SELECT n.region, NULL AS artifact_id, '{}'::text[] AS refused_by, storage,"
        "  gpu_memory_mib, runtime_versions[array_position(runtimes, $3)] AS version"
        " FROM sandboxes s JOIN nodes n ON n.id = node_id WHERE s.id = $2")
        " AND n.storage = o.storage"
        " AND n.runtime_versions[array_position(n.runtimes, $3)] IS NOT DISTINCT FROM o.version";
    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_INT(epoch), P_TEXT(sandbox_id), P_TEXT(runtime)), err);
    return ROWS_READ(rows, read_candidate, arena, out, count);
}
