#include "store/gpus.h"

#include "store/query.h"

int store_gpus_sync(struct store *db, const char *node_id, const Control__Inventory *inventory,
                    struct error *err)
{
    static const char forget[] = "DELETE FROM gpus WHERE node_id = $1";
    static const char add[] =
        "INSERT INTO gpus (node_id, id, region, name, memory_mib)"
        " SELECT id, $2, region, $3, $4 FROM nodes WHERE id = $1 ON CONFLICT DO NOTHING";

    if (store_change(db, forget, PARAMS(P_TEXT(node_id)), err) < 0)
        return -1;
    for (size_t i = 0; i < inventory->n_gpus; i++) {
        const Control__Gpu *gpu = inventory->gpus[i];
        if (store_change(
                db, add,
                PARAMS(P_TEXT(node_id), P_TEXT(gpu->id), P_TEXT(gpu->name), P_INT(gpu->memory_mib)),
                err) < 0)
            return -1;
    }
    return 0;
}

int store_gpus_assign(struct store *db, const char *sandbox_id, Control__Start *start,
                      struct arena *arena, struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes s SET gpu_ids = ARRAY(SELECT id FROM gpu_holders g"
        "  WHERE g.node_id = s.node_id AND coalesce(sandbox_id, s.id) = s.id"
        "  AND g.memory_mib >= s.gpu_memory_mib ORDER BY g.memory_mib, g.id LIMIT s.gpu_count)"
        " WHERE id = $1 RETURNING array_to_string(gpu_ids, ',')";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows))
        start->gpu_ids = (char *)row_text(&(struct row){ rows, 0, arena });
    return 0;
}

static void read_gpu(struct row row, struct gpu_report *out)
{
    out->id = row_text(&row);
    out->name = row_text(&row);
    out->memory_mib = row_int(&row);
    out->sandbox_id = row_text(&row);
}

int store_gpus_report(struct store *db, const char *node_id, struct arena *arena,
                      struct gpu_report **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id, name, memory_mib, sandbox_id FROM gpu_holders WHERE node_id = $1 ORDER BY id";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(node_id)), err);
    return ROWS_READ(rows, read_gpu, arena, out, count);
}
