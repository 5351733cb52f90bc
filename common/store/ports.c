#include "store/ports.h"

#include "base/text.h"
#include "store/query.h"

const char *const port_access_names[] = {
    [PORT_PUBLIC] = "public",
    [PORT_TOKEN] = "token",
    [PORT_SLUG] = "slug",
    [PORT_CLOSED] = "closed",
    NULL,
};

static void read_rule(struct row row, struct port_rule *out)
{
    out->sandbox_id = row_text(&row);
    out->port = row_int(&row);
    const char *access = row_text(&row);
    out->access = PORT_PUBLIC;
    while (out->access < PORT_CLOSED && !text_equal(port_access_names[out->access], access))
        out->access++;
    out->grant_id = row_text(&row);
}

int store_ports_list(struct store *db, const char *sandbox_id, uint16_t port, struct arena *arena,
                     struct port_rule **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT sandbox_id, port, access, grant_id FROM sandbox_ports"
        " WHERE sandbox_id = $1 AND $2 IN (0, port) ORDER BY port";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(sandbox_id), P_INT(port)), err);
    return ROWS_READ(rows, read_rule, arena, out, count);
}

int store_port_by_slug(struct store *db, const char *slug, struct arena *arena,
                       struct port_rule *out, struct error *err)
{
    static const char sql[] =
        "SELECT sandbox_id, port, access, grant_id FROM sandbox_ports"
        " WHERE grant_id = $1 AND access = 'slug'"
        " UNION ALL SELECT sandbox_id, port, 'slug', slug FROM tunnels WHERE slug = $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(slug)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "no port has that slug");
    read_rule((struct row){ rows, 0, arena }, out);
    return 0;
}

int store_port_put(struct store *db, const struct port_rule *rule, struct error *err)
{
    static const char sql[] =
        "INSERT INTO sandbox_ports (sandbox_id, tenant_id, region, port, access, grant_id)"
        " SELECT id, tenant_id, region, $2, $3, $4 FROM sandboxes WHERE id = $1"
        " ON CONFLICT (sandbox_id, port) DO UPDATE SET access = $3, grant_id = $4";

    return store_change(db, sql,
                        PARAMS(P_TEXT(rule->sandbox_id), P_INT(rule->port),
                               P_TEXT(port_access_names[rule->access]), P_TEXT(rule->grant_id)),
                        err);
}
