#include "store/nodes.h"

#include "store/query.h"

int store_node_register(struct store *db, const struct node_record *node, struct error *err)
{
    static const char sql[] =
        "INSERT INTO nodes (id, region, credential_hash, control_url, stream_address)"
        " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE"
        " SET credential_hash = $3, control_url = $4, stream_address = $5";

    return store_change(db, sql,
                        PARAMS(P_TEXT(node->id), P_TEXT(node->region),
                               P_BYTES(node->credential_hash), P_TEXT(node->control_url),
                               P_TEXT(node->stream_address)),
                        err);
}

int store_nodes_list(struct store *db, const char *region, struct arena *arena,
                     struct node_record **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id, region, credential_hash, control_url, stream_address, journal_cursor"
        " FROM nodes WHERE region = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(region)), err);
    if (!rows)
        return -1;
    *count = PQntuples(rows);
    *out = ARENA_NEW(arena, struct node_record, *count);
    for (size_t i = 0; i < *count; i++) {
        struct row row = { rows, i, arena };
        struct node_record *node = &(*out)[i];
        node->id = row_text(&row);
        node->region = row_text(&row);
        node->credential_hash = row_bytes(&row);
        node->control_url = row_text(&row);
        node->stream_address = row_text(&row);
        node->journal_cursor = row_int(&row);
    }
    return 0;
}

int store_node_describe(struct store *db, const char *id, const Control__Inventory *inventory,
                        struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET software = $2, cpu_count = $3, memory_mib = $4, runtimes = $5"
        " WHERE id = $1";

    return store_change(db, sql,
                        PARAMS(P_TEXT(id), P_TEXT(inventory->software), P_INT(inventory->cpu_count),
                               P_INT(inventory->memory_mib),
                               P_TEXTS(inventory->runtimes, inventory->n_runtimes)),
                        err);
}

int store_node_seen(struct store *db, const char *id, uint64_t journal_cursor, int64_t ready_epoch,
                    struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET journal_cursor = $2, ready_epoch = nullif($3::bigint, 0), seen_at = now()"
        " WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_INT(journal_cursor), P_INT(ready_epoch)),
                        err);
}

int store_node_silent(struct store *db, const char *id, struct error *err)
{
    static const char sql[] =
        "UPDATE nodes SET ready_epoch = NULL WHERE id = $1 AND ready_epoch IS NOT NULL";
    return store_change(db, sql, PARAMS(P_TEXT(id)), err);
}

int store_node_candidates(struct store *db, int64_t epoch, int64_t operation_id,
                          struct arena *arena, struct candidate **out, size_t *count,
                          struct error *err)
{
    static const char sql[] =
        "SELECT n.id, array_to_string(n.runtimes, ','), n.memory_mib,"
        "  (SELECT sum(memory_mib) FROM sandboxes WHERE node_id = n.id AND holds_memory),"
        "  EXISTS (SELECT FROM artifact_copies WHERE node_id = n.id"
        "          AND artifact_id = o.artifact_id),"
        "  n.id = ANY (o.refused_by)"
        " FROM operations o JOIN nodes n USING (region) WHERE o.id = $2 AND n.ready_epoch = $1";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_INT(epoch), P_INT(operation_id)), err);
    if (!rows)
        return -1;
    *count = PQntuples(rows);
    *out = ARENA_NEW(arena, struct candidate, *count);
    for (size_t i = 0; i < *count; i++) {
        struct row row = { rows, i, arena };
        struct candidate *node = &(*out)[i];
        node->id = row_text(&row);
        node->runtimes = row_text(&row);
        node->memory_mib = row_int(&row);
        node->reserved_mib = row_int(&row);
        node->has_artifact = row_bool(&row);
        node->has_refused = row_bool(&row);
    }
    return 0;
}
