#include "store/build_files.h"

#include "store/query.h"

static int refuse_deleted(struct error *err)
{
    return error_set(err, ERR_NOT_FOUND, "the template was deleted during the upload");
}

int store_build_file_begin(struct store *db, const char *id, const char *name_id, const char *hash,
                           struct error *err)
{
    static const char sql[] =
        "INSERT INTO build_files (id, tenant_id, region, name_id, hash)"
        " SELECT $1, tenant_id, region, id, $3 FROM template_names WHERE id = $2";

    int begun = store_run(db, sql, PARAMS(P_TEXT(id), P_TEXT(name_id), P_TEXT(hash)), err);
    return begun == 0 ? refuse_deleted(err) : MIN(begun, 0);
}

int store_build_file_append(struct store *db, const char *id, int64_t number, struct bytes piece,
                            int64_t *tenant_bytes, struct error *err)
{
    static const char sql[] =
        "WITH file AS (UPDATE build_files SET size_bytes = size_bytes + length($3::bytea)"
        "  WHERE id = $1 RETURNING id, tenant_id, region)"
        " INSERT INTO build_pieces AS p (file_id, tenant_id, region, number, data)"
        " SELECT *, $2, $3 FROM file"
        " RETURNING (SELECT sum(size_bytes) FROM build_files WHERE tenant_id = p.tenant_id)";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(id), P_INT(number), P_BYTES(piece)), err);
    if (!rows || PQntuples(rows) == 0)
        return rows ? refuse_deleted(err) : -1;
    *tenant_bytes = row_int(&(struct row){ rows }) + (int64_t)piece.len;
    return 0;
}

int store_build_file_finish(struct store *db, const char *id, int64_t piece_count,
                            struct error *err)
{
    return store_change(db, "UPDATE build_files SET piece_count = $2 WHERE id = $1",
                        PARAMS(P_TEXT(id), P_INT(piece_count)), err);
}

int store_build_file_delete(struct store *db, const char *id, struct error *err)
{
    return store_change(db, "DELETE FROM build_files WHERE id = $1", PARAMS(P_TEXT(id)), err);
}

int store_build_file_use(struct store *db, const char *name_id, const char *hash,
                         struct arena *arena, const char **id, struct error *err)
{
    static const char sql[] =
        "UPDATE build_files SET used_at = now() WHERE id = (SELECT id FROM build_files"
        "  WHERE name_id = $1 AND hash = $2 AND piece_count IS NOT NULL"
        "  ORDER BY created_at DESC LIMIT 1) RETURNING id";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(name_id), P_TEXT(hash)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "nothing was uploaded under the hash '%s'", hash);
    *id = row_text(&(struct row){ rows, 0, arena });
    return 0;
}
