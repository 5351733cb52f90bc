#include "store/tunnels.h"

#include "store/query.h"

#define COLUMNS                                                                                    \
    "sandbox_id, port, slug, relayed, CASE WHEN leased_until > now() THEN relay_url END,"          \
    " CASE WHEN leased_until > now() THEN relay_fault END"

static int read_tunnel(const PGresult *rows, struct arena *arena, struct tunnel_row *out)
{
    if (!rows || PQntuples(rows) == 0)
        return rows ? 0 : -1;
    struct row row = { rows, 0, arena };
    out->sandbox_id = row_text(&row);
    out->port = row_int(&row);
    out->slug = row_text(&row);
    out->is_relayed = row_bool(&row);
    out->relay_url = row_text(&row);
    out->relay_fault = row_text(&row);
    return 1;
}

int store_tunnel_add(struct store *db, const struct tunnel_row *tunnel, struct error *err)
{
    static const char sql[] =
        "INSERT INTO tunnels (sandbox_id, tenant_id, region, port, slug, relayed)"
        " SELECT id, tenant_id, region, $2, $3, $4 FROM sandboxes WHERE id = $1"
        " ON CONFLICT (sandbox_id) DO NOTHING";

    return store_change(db, sql,
                        PARAMS(P_TEXT(tunnel->sandbox_id), P_INT(tunnel->port),
                               P_TEXT(tunnel->slug), P_BOOL(tunnel->is_relayed)),
                        err);
}

int store_tunnel_find(struct store *db, const char *sandbox_id, struct arena *arena,
                      struct tunnel_row *out, struct error *err)
{
    static const char sql[] = "SELECT " COLUMNS " FROM tunnels WHERE sandbox_id = $1";
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
    return read_tunnel(rows, arena, out);
}

int store_tunnel_delete(struct store *db, const char *sandbox_id, uint16_t port,
                        struct arena *arena, struct tunnel_row *out, struct error *err)
{
    static const char sql[] =
        "DELETE FROM tunnels WHERE sandbox_id = $1 AND $2 IN (0, port) RETURNING " COLUMNS;
    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id), P_INT(port)), err);
    return read_tunnel(rows, arena, out);
}

int store_relays_count(struct store *db, const char *tenant_id, const char *but_sandbox_id,
                       struct error *err)
{
    static const char sql[] =
        "SELECT FROM tunnels WHERE tenant_id = $1 AND relayed AND sandbox_id <> $2";
    return store_run(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(but_sandbox_id)), err);
}

int store_relays_keep(struct store *db, const char *region, const char *keeper, int64_t lease_ms,
                      struct arena *arena, const char ***slugs, size_t *count, struct error *err)
{
    /* To wait for one row while holding others could deadlock with a round that ends sandboxes. */
    static const char sql[] =
        "WITH renewed AS (UPDATE tunnels SET keeper = $2, leased_until = now() + millis($3),"
        "   relay_url = CASE WHEN keeper = $2 THEN relay_url END,"
        "   relay_fault = CASE WHEN keeper = $2 THEN relay_fault END"
        "  WHERE slug IN (SELECT slug FROM tunnels WHERE region = $1 AND relayed"
        "   AND (keeper = $2 OR leased_until < now()) FOR NO KEY UPDATE SKIP LOCKED)"
        "  RETURNING slug)"
        " SELECT slug FROM renewed UNION SELECT slug FROM tunnels"
        " WHERE region = $1 AND keeper = $2 AND leased_until > now()";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(region), P_TEXT(keeper), P_INT(lease_ms)), err);
    return rows_texts(rows, arena, slugs, count);
}

int store_relay_report(struct store *db, const char *keeper, const struct tunnel_row *tunnel,
                       struct error *err)
{
    static const char sql[] =
        "UPDATE tunnels SET relay_url = $3, relay_fault = $4 WHERE slug = $1 AND keeper = $2"
        " AND (relay_url, relay_fault) IS DISTINCT FROM ($3, $4)";

    return store_change(db, sql,
                        PARAMS(P_TEXT(tunnel->slug), P_TEXT(keeper), P_TEXT(tunnel->relay_url),
                               P_TEXT(tunnel->relay_fault)),
                        err);
}
