#include "store/sealed.h"

#include "store/query.h"

static void read_sealed(struct row row, struct sealed_sandbox *out)
{
    out->id = row_text(&row);
    out->sealed_config = row_bytes(&row);
    out->secret_id = row_text(&row);
}

int store_sandboxes_sealed(struct store *db, size_t limit, struct arena *arena,
                           struct sealed_sandbox **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id, sealed_config, secret_id FROM sandboxes s JOIN token_holders ON sandbox_id = id"
        " WHERE killed_by IS NULL ORDER BY created_at DESC LIMIT $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_INT(limit)), err);
    return ROWS_READ(rows, read_sealed, arena, out, count);
}
