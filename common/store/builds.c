#include "store/builds.h"

#include "store/query.h"

#define TAGS                                                                                       \
    "CASE WHEN status = 'ready'"                                                                   \
    " THEN ARRAY(SELECT tag FROM templates WHERE build_id = b.id ORDER BY tag) ELSE tags END"
#define SELECT_BUILDS                                                                              \
    "SELECT id, tenant_id, region, name_id, array_to_string(" TAGS                                 \
    ", ','), type, runtime, resources, created_by, status, sandbox_id, failed_step, failure,"      \
    " unix_us(created_at), unix_ms(finished_at) FROM builds b WHERE name_id = $1"
#define SELECT_LINES                                                                               \
    "SELECT unix_ms(at), level, step, message, number FROM build_logs WHERE build_id = $1"

static void read_build(struct row row, struct build_record *out)
{
    out->id = row_text(&row);
    out->tenant_id = row_text(&row);
    out->region = row_text(&row);
    out->name_id = row_text(&row);
    out->tags = row_text(&row);
    out->type = row_text(&row);
    out->runtime = row_text(&row);
    out->resources = row_message(&row, &control__resources__descriptor);
    out->created_by = row_text(&row);
    out->status = row_text(&row);
    out->sandbox_id = row_text(&row);
    out->failed_step = row_text(&row);
    out->failure = row_text(&row);
    out->created_us = row_int(&row);
    out->finished_ms = row_int(&row);
}

int store_build_insert(struct store *db, const struct build_record *build, struct error *err)
{
    static const char sql[] =
        "INSERT INTO builds"
        "  (id, tenant_id, region, name_id, tags, type, runtime, resources, created_by)"
        " VALUES ($1, $2, $3, $4, string_to_array($5, ','), $6, $7, $8, $9)";

    return store_change(db, sql,
                        PARAMS(P_TEXT(build->id), P_TEXT(build->tenant_id), P_TEXT(build->region),
                               P_TEXT(build->name_id), P_TEXT(build->tags), P_TEXT(build->type),
                               P_TEXT(build->runtime), P_MESSAGE(build->resources),
                               P_TEXT(build->created_by)),
                        err);
}

int store_build_find(struct store *db, const char *name_id, const char *id, struct arena *arena,
                     struct build_record *out, struct error *err)
{
    auto_result PGresult *rows =
        store_query(db, SELECT_BUILDS " AND id = $2", PARAMS(P_TEXT(name_id), P_TEXT(id)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "build '%s' was not found", id);
    read_build((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_builds_list(struct store *db, const struct build_filter *filter, const struct page *page,
                      struct arena *arena, struct build_record **out, size_t *count,
                      struct error *err)
{
    static const char sql[] = SELECT_BUILDS
        " AND (coalesce(cardinality($2::text[]), 0) = 0 OR status = ANY ($2))"
        " AND (coalesce(cardinality($3::text[]), 0) = 0 OR $3 && " TAGS
        ") AND ($5::text IS NULL OR (created_at, replace(id, '-', '')) < (from_unix_us($4), $5))"
        " ORDER BY created_at DESC, id DESC LIMIT $6";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(filter->name_id), P_TEXTS(filter->statuses, filter->status_count),
                           P_TEXTS(filter->tags, filter->tag_count), P_INT(page->after.created_us),
                           P_TEXT(page->after.id), P_INT(page->limit)),
                    err);
    return ROWS_READ(rows, read_build, arena, out, count);
}

int store_build_sandbox_insert(struct store *db, struct sandbox *sandbox, struct arena *arena,
                               struct error *err)
{
    static const char sql[] =
        "INSERT INTO sandboxes (id, tenant_id, region, created_by, template_id, template_name,"
        "  artifact_id, type, cpu_count, memory_mib, resources, metadata, sealed_config, egress)"
        " SELECT $1, id, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, egress"
        " FROM tenants WHERE id = $2 RETURNING egress";

    const Control__Resources *size = sandbox->resources;
    auto_result PGresult *rows = store_query(
        db, sql,
        PARAMS(P_TEXT(sandbox->id), P_TEXT(sandbox->tenant_id), P_TEXT(sandbox->region),
               P_TEXT(sandbox->created_by), P_TEXT(sandbox->template_id),
               P_TEXT(sandbox->template_name), P_TEXT(sandbox->artifact_id), P_TEXT(sandbox->type),
               P_INT(size->cpu_count), P_INT(size->memory_mib), P_MESSAGE(size),
               P_PAIRS(&sandbox->metadata), P_BYTES(sandbox->sealed_config)),
        err);
    if (!rows)
        return -1;
    sandbox->egress = row_message(&(struct row){ rows, 0, arena }, &control__egress__descriptor);
    return 0;
}

int store_build_begin(struct store *db, const char *id, const char *sandbox_id,
                      int64_t operation_id, struct error *err)
{
    static const char sql[] =
        "UPDATE builds SET status = 'building', sandbox_id = $2, operation_id = $3"
        " WHERE id = $1 AND status = 'waiting'";

    int begun =
        store_run(db, sql, PARAMS(P_TEXT(id), P_TEXT(sandbox_id), P_INT(operation_id)), err);
    if (begun == 0)
        return error_set(err, ERR_CONFLICT, "build '%s' was started before", id);
    return begun < 0 ? -1 : 0;
}

static void read_line(struct row row, struct build_line *out)
{
    out->time_ms = row_int(&row);
    out->level = row_text(&row);
    out->step = row_text(&row);
    out->message = row_text(&row);
}

int store_build_log(struct store *db, const char *id, int64_t offset, int64_t limit,
                    struct arena *arena, struct build_lines *out, struct error *err)
{
    static const char sql[] = SELECT_LINES " AND number >= $2 ORDER BY number LIMIT $3";
    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(id), P_INT(offset), P_INT(limit)), err);
    return ROWS_READ(rows, read_line, arena, &out->items, &out->count);
}

int store_build_log_tail(struct store *db, const char *id, const char *step, int64_t limit,
                         struct arena *arena, struct build_lines *out, struct error *err)
{
    static const char sql[] = "SELECT * FROM (" SELECT_LINES
                              " AND step = $2 ORDER BY number DESC LIMIT $3) tail ORDER BY number";
    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(id), P_TEXT(step), P_INT(limit)), err);
    return ROWS_READ(rows, read_line, arena, &out->items, &out->count);
}
