#include "store/types.h"

#include "store/query.h"

int store_types_list(struct store *db, struct arena *arena, struct sandbox_type **out,
                     size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT name, cpu_count, memory_mib, disk_mib, max_processes FROM sandbox_types"
        " ORDER BY memory_mib, cpu_count, name";

    auto_result PGresult *rows = store_query(db, sql, NO_PARAMS, err);
    if (!rows)
        return -1;
    *count = PQntuples(rows);
    *out = ARENA_NEW(arena, struct sandbox_type, *count);
    for (size_t i = 0; i < *count; i++) {
        struct row row = { rows, i, arena };
        struct sandbox_type *type = &(*out)[i];
        control__resources__init(&type->resources);
        type->name = row_text(&row);
        type->resources.cpu_count = row_int(&row);
        type->resources.memory_mib = row_int(&row);
        type->resources.disk_mib = row_int(&row);
        type->resources.max_processes = row_int(&row);
    }
    return 0;
}

int store_type_put(struct store *db, const struct sandbox_type *type, struct error *err)
{
    static const char sql[] =
        "INSERT INTO sandbox_types (name, cpu_count, memory_mib, disk_mib, max_processes)"
        " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE"
        " SET cpu_count = $2, memory_mib = $3, disk_mib = $4, max_processes = $5";

    const Control__Resources *size = &type->resources;
    return store_change(db, sql,
                        PARAMS(P_TEXT(type->name), P_INT(size->cpu_count), P_INT(size->memory_mib),
                               P_INT(size->disk_mib), P_INT(size->max_processes)),
                        err);
}

int store_type_delete(struct store *db, const char *name, struct error *err)
{
    static const char sql[] = "DELETE FROM sandbox_types WHERE name = $1";

    int deleted = store_run(db, sql, PARAMS(P_TEXT(name)), err);
    if (deleted == 0)
        return error_set(err, ERR_NOT_FOUND, "type '%s' was not found", name);
    return deleted < 0 ? -1 : 0;
}
