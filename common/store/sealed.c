#include "store/sealed.h"

#include "store/query.h"

int store_sandboxes_sealed(struct store *db, size_t limit, struct arena *arena,
                           struct sealed_sandbox **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT id, sealed_config, secret_id FROM sandboxes s JOIN token_holders ON sandbox_id = id"
        " WHERE killed_by IS NULL ORDER BY created_at DESC LIMIT $1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_INT(limit)), err);
    if (!rows)
        return -1;
    *count = PQntuples(rows);
    *out = ARENA_NEW(arena, struct sealed_sandbox, *count);
    for (size_t i = 0; i < *count; i++) {
        struct row row = { rows, i, arena };
        (*out)[i].id = row_text(&row);
        (*out)[i].sealed_config = row_bytes(&row);
        (*out)[i].secret_id = row_text(&row);
    }
    return 0;
}
