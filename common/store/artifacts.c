#include "store/artifacts.h"

#include "base/id.h"
#include "store/query.h"
#include "store/templates.h"

/* The image of a build that failed is kept a while, for the next try. */
#define IS_REFERENCED                                                                              \
    "(EXISTS (SELECT FROM templates WHERE artifact_id = a.id)"                                     \
    " OR EXISTS (SELECT FROM sandboxes WHERE artifact_id = a.id)"                                  \
    " OR EXISTS (SELECT FROM artifacts above WHERE above.root_id = a.id)"                          \
    " OR EXISTS (SELECT FROM builds WHERE image_id = a.id AND (status = 'building' OR"             \
    "  (status = 'error' AND name_id IS NOT NULL AND finished_at > now() - interval '1 hour')))"   \
    " OR EXISTS (SELECT FROM operations WHERE artifact_id = a.id AND state <> 'done'))"

static int add_image(struct store *db, const char *region, const char *node_id,
                     const Control__Template *image, struct error *err)
{
    static const char sql[] =
        "WITH image AS (INSERT INTO artifacts (id, tenant_id, region, kind, state, artifact,"
        "  template, name)"
        "  VALUES ($1, '" SYSTEM_TENANT
        "', $2, 'image', 'ready', $3, $4, $6) ON CONFLICT (id, region)"
        "  DO UPDATE SET artifact = $3, template = $4, name = $6 WHERE artifacts.kind = 'image'"
        "  RETURNING id, tenant_id, region)"
        " INSERT INTO artifact_copies (artifact_id, tenant_id, region, node_id)"
        " SELECT *, $5 FROM image ON CONFLICT DO NOTHING";

    int added =
        store_run(db, sql,
                  PARAMS(P_TEXT(image->artifact->id), P_TEXT(region), P_MESSAGE(image->artifact),
                         P_MESSAGE(image), P_TEXT(node_id), P_TEXT(image->name)),
                  err);
    if (added <= 0)
        return added;

    auto_arena struct arena arena = { 0 };
    struct id id = id_new();
    struct template_record record = { .id = id.text,
                                      .tenant_id = SYSTEM_TENANT,
                                      .region = region,
                                      .name = image->name,
                                      .tag = DEFAULT_TAG,
                                      .artifact_id = image->artifact->id };
    return store_template_put(db, &record, &arena, &record.id, err);
}

int store_images_sync(struct store *db, const char *region, const char *node_id,
                      const Control__Inventory *inventory, struct error *err)
{
    static const char forget[] =
        "DELETE FROM artifact_copies WHERE node_id = $1 AND tenant_id = '" SYSTEM_TENANT "'";

    if (store_change(db, forget, PARAMS(P_TEXT(node_id)), err) < 0)
        return -1;
    for (size_t i = 0; i < inventory->n_templates; i++) {
        const Control__Template *image = inventory->templates[i];
        if (image->artifact && add_image(db, region, node_id, image, err) < 0)
            return -1;
    }
    return 0;
}

int store_snapshot_expect(struct store *db, const char *id, const struct sandbox *source,
                          struct bytes sealed_config, struct error *err)
{
    static const char sql[] =
        "WITH snapshot AS (INSERT INTO artifacts"
        "   (id, tenant_id, region, kind, state, type, resources, sealed_config, root_id)"
        "  VALUES ($1, $2, $3, 'snapshot', 'pending', $4, $5, $6,"
        "   (SELECT root_id FROM artifacts WHERE id = $8 AND region = $3))"
        "  RETURNING id, tenant_id, region)"
        " INSERT INTO artifact_copies (artifact_id, tenant_id, region, node_id)"
        " SELECT *, $7 FROM snapshot";

    return store_change(db, sql,
                        PARAMS(P_TEXT(id), P_TEXT(source->tenant_id), P_TEXT(source->region),
                               P_TEXT(source->type), P_MESSAGE(source->resources),
                               P_BYTES(sealed_config), P_TEXT(source->node_id),
                               P_TEXT(source->artifact_id)),
                        err);
}

int store_artifact_copied(struct store *db, const struct artifact_copy *copy, struct error *err)
{
    static const char sql[] =
        "INSERT INTO artifact_copies (artifact_id, tenant_id, region, node_id)"
        " SELECT a.id, a.tenant_id, region, n.id FROM artifacts a JOIN nodes n USING (region)"
        " WHERE a.id = $1 AND n.id = $2 ON CONFLICT DO NOTHING";
    return store_defer(db, sql, PARAMS(P_TEXT(copy->artifact_id), P_TEXT(copy->node_id)), err);
}

int store_snapshot_made(struct store *db, const char *id, const char *node_id,
                        const Control__Artifact *artifact, struct error *err)
{
    static const char sql[] =
        "UPDATE artifacts SET state = 'ready', artifact = $2, size_bytes = $3"
        " WHERE id = $1 AND state = 'pending'";
    /* The sandbox may have moved since the snapshot was asked for. */
    if (store_artifact_copied(db, &(struct artifact_copy){ id, node_id }, err) < 0)
        return -1;
    return store_change(db, sql,
                        PARAMS(P_TEXT(id), P_MESSAGE(artifact), P_INT(artifact->size_bytes)), err);
}

static void read_copy(struct row row, struct artifact_copy *out)
{
    out->artifact_id = row_text(&row);
    out->node_id = row_text(&row);
}

int store_artifacts_collect(struct store *db, const char *region, int64_t grace_ms,
                            struct arena *arena, struct artifact_copy **out, size_t *count,
                            struct error *err)
{
    static const char mark[] =
        "UPDATE artifacts a SET unreferenced_at = CASE WHEN unreferenced_at IS NULL THEN now() END"
        " WHERE region = $1 AND tenant_id <> '" SYSTEM_TENANT
        "' AND state <> 'discarding'"
        " AND (unreferenced_at IS NOT NULL) = " IS_REFERENCED;
    /* The copies on a silent node would fill every batch until it is back or removed. */
    static const char sweep[] =
        "WITH doomed AS (UPDATE artifacts SET state = 'discarding'"
        "  WHERE region = $1 AND unreferenced_at < now() - millis($2) RETURNING id)"
        " SELECT artifact_id, node_id FROM artifact_copies JOIN doomed ON id = artifact_id"
        " WHERE node_id IN (SELECT id FROM nodes WHERE ready_epoch IS NOT NULL) LIMIT 100";

    /* Its nodes were removed, or had lost it. */
    static const char forget[] =
        "DELETE FROM artifacts a WHERE region = $1 AND state = 'discarding' AND NOT " IS_REFERENCED
        " AND NOT EXISTS (SELECT FROM artifact_copies WHERE artifact_id = a.id)";

    if (store_change(db, forget, PARAMS(P_TEXT(region)), err) < 0 ||
        store_change(db, mark, PARAMS(P_TEXT(region)), err) < 0)
        return -1;
    auto_result PGresult *rows =
        store_query(db, sweep, PARAMS(P_TEXT(region), P_INT(grace_ms)), err);
    return ROWS_READ(rows, read_copy, arena, out, count);
}

int store_artifact_discarded(struct store *db, const struct artifact_copy *copy, struct error *err)
{
    static const char sql[] =
        "WITH copy AS (DELETE FROM artifact_copies WHERE artifact_id = $1 AND node_id = $2)"
        " DELETE FROM artifacts a WHERE id = $1 AND state = 'discarding' AND NOT " IS_REFERENCED
        " AND NOT EXISTS (SELECT FROM artifact_copies WHERE artifact_id = $1 AND node_id <> $2)";
    return store_change(db, sql, PARAMS(P_TEXT(copy->artifact_id), P_TEXT(copy->node_id)), err);
}
