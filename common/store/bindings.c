#include "store/bindings.h"

#include "store/query.h"
#include "store/templates.h"

int store_name_last_holder(struct store *db, const char *tenant_id, const char *region,
                           const char *name, struct arena *arena, const char **id,
                           struct error *err)
{
    static const char sql[] =
        "SELECT id FROM (SELECT id, tenant_id, region, name, created_at FROM sandboxes"
        "  UNION ALL SELECT id, tenant_id, region, name, created_at FROM ended_sandboxes) s"
        " WHERE tenant_id = $1 AND region = $2 AND name = $3 ORDER BY created_at DESC LIMIT 1";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(region), P_TEXT(name)), err);
    return rows_first_text(rows, arena, id);
}

int store_template_nearest(struct store *db, const char *tenant_id, const char *public_id,
                           const char *artifact_id, struct arena *arena, const char **id,
                           struct error *err)
{
    static const char sql[] =
        "SELECT id FROM templates WHERE tenant_id = $1 AND $2 IN (id, name_id)"
        " ORDER BY artifact_id = $3 DESC, tag = '" DEFAULT_TAG "' DESC, created_at DESC LIMIT 1";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(public_id), P_TEXT(artifact_id)), err);
    return rows_first_text(rows, arena, id);
}

int store_sandbox_reseal(struct store *db, const char *id, struct bytes old, struct bytes new,
                         struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET sealed_config = $3 WHERE id = $1 AND sealed_config = $2";
    return store_change(db, sql, PARAMS(P_TEXT(id), P_BYTES(old), P_BYTES(new)), err);
}
