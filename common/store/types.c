#include "store/types.h"

#include "store/query.h"

static void read_type(struct row row, struct sandbox_type *out)
{
    control__resources__init(&out->resources);
    out->name = row_text(&row);
    out->resources.cpu_count = row_int(&row);
    out->resources.memory_mib = row_int(&row);
    out->resources.disk_mib = row_int(&row);
    out->resources.max_processes = row_int(&row);
}

int store_types_list(struct store *db, struct arena *arena, struct sandbox_type **out,
                     size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT name, cpu_count, memory_mib, disk_mib, max_processes FROM sandbox_types"
        " ORDER BY memory_mib, cpu_count, name";

    auto_result PGresult *rows = store_query(db, sql, NO_PARAMS, err);
    return ROWS_READ(rows, read_type, arena, out, count);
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
