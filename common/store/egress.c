#include "store/egress.h"

#include "store/query.h"

Control__Egress *store_egress_default(struct store *db, const char *tenant_id, struct arena *arena,
                                      struct error *err)
{
    static const char sql[] = "SELECT (SELECT egress FROM tenants WHERE id = $1)";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(tenant_id)), err);
    return rows ? row_message(&(struct row){ rows, 0, arena }, &control__egress__descriptor) : NULL;
}

int store_egress_set_default(struct store *db, const char *tenant_id, const Control__Egress *egress,
                             struct error *err)
{
    static const char sql[] = "UPDATE tenants SET egress = $2 WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(tenant_id), P_MESSAGE(egress)), err);
}

int store_egress_confirm(struct store *db, const char *sandbox_id, const Control__Egress *egress,
                         struct error *err)
{
    static const char sql[] = "UPDATE sandboxes SET egress = $2 WHERE id = $1";
    return store_change(db, sql, PARAMS(P_TEXT(sandbox_id), P_MESSAGE(egress)), err);
}
