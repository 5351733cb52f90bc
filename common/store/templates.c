#include "store/templates.h"

#include "store/query.h"

#define VISIBLE_TEMPLATES                                                                          \
    "SELECT t.id, t.tenant_id, t.region, t.name, t.tag, t.artifact_id, t.source_sandbox_id,"       \
    "  t.created_by, unix_us(t.created_at), coalesce(t.name_id, t.id), t.build_id,"                \
    "  a.artifact, a.template, a.type, a.resources, a.sealed_config"                               \
    " FROM templates t JOIN artifacts a ON a.id = t.artifact_id AND a.region = t.region"           \
    " WHERE (t.tenant_id = $1 OR (t.tenant_id = '" SYSTEM_TENANT "' AND t.region = $2))"

static void read_template(struct row row, struct template_record *out)
{
    out->id = row_text(&row);
    out->tenant_id = row_text(&row);
    out->region = row_text(&row);
    out->name = row_text(&row);
    out->tag = row_text(&row);
    out->artifact_id = row_text(&row);
    out->source_sandbox_id = row_text(&row);
    out->created_by = row_text(&row);
    out->created_us = row_int(&row);
    out->public_id = row_text(&row);
    out->build_id = row_text(&row);
    out->artifact = row_message(&row, &control__artifact__descriptor);
    out->image = row_message(&row, &control__template__descriptor);
    out->type = row_text(&row);
    out->resources = row_message(&row, &control__resources__descriptor);
    out->sealed_config = row_bytes(&row);
}

int store_template_put(struct store *db, const struct template_record *record, struct arena *arena,
                       const char **id, struct error *err)
{
    static const char sql[] =
        "INSERT INTO templates AS t"
        "  (id, tenant_id, region, name, tag, artifact_id, source_sandbox_id, created_by)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (tenant_id, region, name, tag)"
        " DO UPDATE SET artifact_id = $6, source_sandbox_id = $7, created_by = $8,"
        "  name_id = NULL, build_id = NULL,"
        "  created_at = CASE WHEN t.artifact_id = $6 THEN t.created_at ELSE now() END"
        " RETURNING id";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(record->id), P_TEXT(record->tenant_id), P_TEXT(record->region),
                           P_TEXT(record->name), P_TEXT(record->tag), P_TEXT(record->artifact_id),
                           P_TEXT(record->source_sandbox_id), P_TEXT(record->created_by)),
                    err);
    if (!rows)
        return -1;
    *id = row_text(&(struct row){ rows, 0, arena });
    return 0;
}

int store_template_find(struct store *db, const char *tenant_id, const char *region,
                        const char *id_or_name, const char *tag, struct arena *arena,
                        struct template_record *out, struct error *err)
{
    static const char sql[] = VISIBLE_TEMPLATES
        " AND (t.id = $3 OR ($3 IN (t.name, t.name_id) AND $4 IN (t.tag, t.build_id)))"
        " ORDER BY t.tenant_id = $1 DESC, t.region = $2 DESC LIMIT 1";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(region), P_TEXT(id_or_name), P_TEXT(tag)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "template '%s' was not found", id_or_name);
    read_template((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_template_delete(struct store *db, const char *tenant_id, const char *id,
                          struct error *err)
{
    static const char sql[] = "DELETE FROM templates WHERE tenant_id = $1 AND id = $2";

    int deleted = store_run(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(id)), err);
    if (deleted == 0)
        return error_set(err, ERR_NOT_FOUND, "template '%s' was not found", id);
    return deleted < 0 ? -1 : 0;
}

int store_templates_list(struct store *db, const struct template_filter *filter,
                         const struct page *page, struct arena *arena, struct template_record **out,
                         size_t *count, struct error *err)
{
    static const char sql[] = VISIBLE_TEMPLATES
        " AND (NOT $3 OR t.source_sandbox_id IS NOT NULL)"
        " AND ($4::text IS NULL OR t.source_sandbox_id = $4)"
        " AND ($5::text IS NULL OR $5 IN (t.id, t.name)) AND ($6::text IS NULL OR t.tag = $6)"
        " AND ($8::text IS NULL OR (t.created_at, t.id) < (from_unix_us($7), $8))"
        " AND ($10::text IS NULL OR t.source_sandbox_id IS NULL OR t.created_by = $10)"
        " ORDER BY t.created_at DESC, t.id DESC LIMIT $9";

    auto_result PGresult *rows = store_query_planned(
        db, sql,
        PARAMS(P_TEXT(filter->tenant_id), P_TEXT(filter->region), P_BOOL(filter->snapshots_only),
               P_TEXT(filter->source_sandbox_id), P_TEXT(filter->id_or_name), P_TEXT(filter->tag),
               P_INT(page->after.created_us), P_TEXT(page->after.id), P_INT(page->limit),
               P_TEXT(filter->snapshot_maker)),
        err);
    return ROWS_READ(rows, read_template, arena, out, count);
}
