#include "store/tags.h"

#include "store/query.h"
#include "store/rounds.h"

static int read_name(const PGresult *rows, const char *wanted, struct arena *arena,
                     struct name_record *out, struct error *err)
{
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "template '%s' was not found among those you built",
                         wanted);
    struct row row = { rows, 0, arena };
    out->id = row_text(&row);
    out->name = row_text(&row);
    out->created_by = row_text(&row);
    return 0;
}

int store_name_ensure(struct store *db, const char *tenant_id, const char *region,
                      struct name_record *name, struct arena *arena, struct error *err)
{
    /* The tenant is locked before its name, as its deletion does it. */
    static const char sql[] =
        "INSERT INTO template_names (id, tenant_id, region, name, created_by)"
        " SELECT $1, id, $3, $4, $5 FROM tenants WHERE id = $2 AND deleted_at IS NULL FOR KEY SHARE"
        " ON CONFLICT (tenant_id, name) DO UPDATE SET name = $4 RETURNING id, name, created_by";

    auto_result PGresult *rows =
        store_query(db, sql,
                    PARAMS(P_TEXT(name->id), P_TEXT(tenant_id), P_TEXT(region), P_TEXT(name->name),
                           P_TEXT(name->created_by)),
                    err);
    return read_name(rows, name->name, arena, name, err);
}

int store_name_find(struct store *db, const char *tenant_id, const char *id_or_name,
                    struct arena *arena, struct name_record *out, struct error *err)
{
    static const char sql[] =
        "SELECT id, name, created_by FROM template_names"
        " WHERE tenant_id = $1 AND (id = $2 OR name = $2) ORDER BY id = $2 DESC LIMIT 1";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(id_or_name)), err);
    return read_name(rows, id_or_name, arena, out, err);
}

int store_name_history(struct store *db, const char *id, struct arena *arena,
                       struct name_history *out, struct error *err)
{
    static const char sql[] =
        "SELECT count(b.id),"
        "  coalesce((array_agg(status ORDER BY b.created_at DESC))[1], 'waiting'),"
        "  unix_ms(min(n.created_at)),"
        "  unix_ms(max(coalesce(finished_at, b.created_at, n.created_at)))"
        " FROM template_names n LEFT JOIN builds b ON name_id = n.id WHERE n.id = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id)), err);
    if (!rows)
        return -1;
    struct row row = { rows, 0, arena };
    out->build_count = row_int(&row);
    out->latest_status = row_text(&row);
    out->created_ms = row_int(&row);
    out->updated_ms = row_int(&row);
    return 0;
}

int store_name_delete(struct store *db, const char *id, struct error *err)
{
    /* A round locks a build and then its name; the deletion reaches the builds last. */
    static const char hold[] =
        BETWEEN_ROUNDS("SELECT region FROM builds WHERE name_id = $1 AND status = 'building'");

    if (store_change(db, hold, PARAMS(P_TEXT(id)), err) < 0)
        return -1;
    return store_change(db, "DELETE FROM template_names WHERE id = $1", PARAMS(P_TEXT(id)), err);
}

int store_tags_assign(struct store *db, const char *build_id, const char *artifact_id,
                      const char *tags, struct error *err)
{
    /* As in store_name_ensure. */
    static const char lock[] =
        "SELECT FROM tenants WHERE id = (SELECT tenant_id FROM builds WHERE id = $1) FOR KEY SHARE";
    /* Whoever else moves a tag of this name waits here. A tag leaves the region that it was in. */
    static const char clear[] =
        "WITH name AS (SELECT tenant_id, name FROM template_names"
        "  WHERE id = (SELECT name_id FROM builds WHERE id = $1) FOR NO KEY UPDATE)"
        " DELETE FROM templates t USING name"
        " WHERE (t.tenant_id, t.name) = (name.tenant_id, name.name)"
        "  AND tag = ANY (string_to_array($2, ','))";
    static const char add[] =
        "INSERT INTO templates"
        "  (id, tenant_id, region, name, tag, artifact_id, created_by, name_id, build_id)"
        " SELECT md5(gen_random_uuid()::text), b.tenant_id, b.region,"
        "  n.name, tag, $3, n.created_by, n.id, b.id"
        " FROM builds b JOIN template_names n ON n.id = b.name_id,"
        "  (SELECT DISTINCT unnest(string_to_array($2, ','))) given (tag)"
        " WHERE b.id = $1 ON CONFLICT (tenant_id, region, name, tag) DO UPDATE"
        " SET artifact_id = $3, source_sandbox_id = NULL,"
        "  name_id = excluded.name_id, build_id = $1";

    if (store_defer(db, lock, PARAMS(P_TEXT(build_id)), err) < 0 ||
        store_change(db, clear, PARAMS(P_TEXT(build_id), P_TEXT(tags)), err) < 0)
        return -1;
    return store_change(db, add, PARAMS(P_TEXT(build_id), P_TEXT(tags), P_TEXT(artifact_id)), err);
}

int store_tags_remove(struct store *db, const char *name_id, const char *tags, struct error *err)
{
    static const char sql[] =
        "DELETE FROM templates WHERE name_id = $1 AND tag = ANY (string_to_array($2, ','))";
    return store_run(db, sql, PARAMS(P_TEXT(name_id), P_TEXT(tags)), err);
}

static void read_tag(struct row row, struct tag *out)
{
    out->name = row_text(&row);
    out->build_id = row_text(&row);
    out->created_ms = row_int(&row);
}

int store_tags_list(struct store *db, const char *name_id, struct arena *arena, struct tag **out,
                    size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT tag, build_id, unix_ms(created_at) FROM templates WHERE name_id = $1 ORDER BY tag";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(name_id)), err);
    return ROWS_READ(rows, read_tag, arena, out, count);
}
