#include "store/build_reports.h"

#include "store/query.h"
#include "store/tags.h"

/* Its sandbox may have ended, as when a kill crossed the report. */
#define REPORTED_BUILD                                                                             \
    "WITH build AS (SELECT * FROM builds WHERE sandbox_id = $2 AND $1 IN"                          \
    "  (SELECT node_id FROM sandboxes WHERE id = $2"                                               \
    "   UNION ALL SELECT node_id FROM ended_sandboxes WHERE id = $2))"
#define SOURCE(source) P_TEXT((source).node_id), P_TEXT((source).sandbox_id)

int store_build_add_log(struct store *db, struct build_source source, int64_t time_ms,
                        const Control__BuildLog *log, struct error *err)
{
    /* From its first line on, a build counts as usage. */
    static const char sql[] = REPORTED_BUILD
        ", running AS (UPDATE sandboxes SET running_since = from_unix_ms($3)"
        "  WHERE id IN (SELECT sandbox_id FROM build) AND running_since IS NULL)"
        " INSERT INTO build_logs (build_id, number, tenant_id, region, at, level, step, message)"
        " SELECT id, position + (SELECT coalesce(max(number), -1) FROM build_logs"
        "   WHERE build_id = build.id), tenant_id, region, from_unix_ms($3), level, step, message"
        " FROM build, unnest($4::text[], $5::text[], $6::text[])"
        "  WITH ORDINALITY line (level, step, message, position)";

    auto_arena struct arena arena = { 0 };
    size_t count = log->n_lines;
    const char **levels = ARENA_NEW(&arena, const char *, count);
    const char **steps = ARENA_NEW(&arena, const char *, count);
    const char **messages = ARENA_NEW(&arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        levels[i] = log->lines[i]->level;
        steps[i] = log->lines[i]->step;
        messages[i] = log->lines[i]->message;
    }
    return store_change(db, sql,
                        PARAMS(SOURCE(source), P_INT(time_ms), P_TEXTS(levels, count),
                               P_TEXTS(steps, count), P_TEXTS(messages, count)),
                        err);
}

/* A NULL `outcome` makes it an image. */
static int add_artifact(struct store *db, struct build_source source,
                        const Control__Artifact *artifact, const Control__BuildOutcome *outcome,
                        struct error *err)
{
    static const char sql[] = REPORTED_BUILD
        ", made AS (INSERT INTO artifacts AS a (id, tenant_id, region, kind, state, artifact,"
        "   size_bytes, template, type, resources, root_id)"
        "  SELECT $3, tenant_id, region, $4, 'ready', $5, $6, $7, type, $8, $9 FROM build"
        "  ON CONFLICT (id, region) DO UPDATE SET unreferenced_at = NULL"
        "  WHERE a.tenant_id = excluded.tenant_id AND a.state = 'ready'"
        "  RETURNING id, tenant_id, region)"
        " INSERT INTO artifact_copies (artifact_id, tenant_id, region, node_id)"
        " SELECT *, $1 FROM made ON CONFLICT DO NOTHING";

    const Control__BuildOutcome none = { 0 }, *made = outcome ? outcome : &none;
    return store_change(db, sql,
                        PARAMS(SOURCE(source), P_TEXT(artifact->id),
                               P_TEXT(outcome ? "snapshot" : "image"), P_MESSAGE(artifact),
                               P_INT(artifact->size_bytes), P_MESSAGE(made->result),
                               P_MESSAGE(made->resources), P_TEXT(made->root_id)),
                        err);
}

int store_build_add_image(struct store *db, struct build_source source,
                          const Control__Artifact *image, struct error *err)
{
    static const char sql[] =
        REPORTED_BUILD " UPDATE builds SET image_id = $3 WHERE id IN (SELECT id FROM build)";
    if (add_artifact(db, source, image, NULL, err) < 0)
        return -1;
    return store_change(db, sql, PARAMS(SOURCE(source), P_TEXT(image->id)), err);
}

static int record_failure(struct store *db, struct build_source source, const char *step,
                          const char *message, struct error *err)
{
    static const char sql[] = REPORTED_BUILD
        " UPDATE builds SET status = 'error', finished_at = now(), failed_step = $3, failure = $4"
        " WHERE id IN (SELECT id FROM build) AND status = 'building'";
    return store_change(db, sql, PARAMS(SOURCE(source), P_TEXT(step), P_TEXT(message)), err);
}

static int record_success(struct store *db, struct build_source source, const char *artifact_id,
                          struct error *err)
{
    /* Of two builds of one tag, the later to be asked for wins, whichever ends first. */
    static const char sql[] = REPORTED_BUILD
        " UPDATE builds b SET status = 'ready', finished_at = now()"
        " FROM template_names n WHERE b.id IN (SELECT id FROM build) AND b.status = 'building'"
        "  AND n.id = b.name_id"
        "  AND EXISTS (SELECT FROM sandboxes WHERE id = $2 AND killed_by IS NULL)"
        "  AND NOT EXISTS (SELECT FROM artifacts WHERE id = b.image_id AND region = b.region"
        "   AND state <> 'ready')"
        " RETURNING b.id, array_to_string(ARRAY(SELECT unnest(b.tags) EXCEPT SELECT t.tag"
        "  FROM templates t JOIN builds later ON later.id = t.build_id"
        "  WHERE t.name_id = b.name_id AND later.created_at > b.created_at), ',')";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(SOURCE(source)), err);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return record_failure(db, source, NULL,
                              "the build was cancelled, or its template or image was deleted", err);
    auto_arena struct arena arena = { 0 };
    struct row row = { rows, 0, &arena };
    const char *build_id = row_text(&row);
    return store_tags_assign(db, build_id, artifact_id, row_text(&row), err);
}

int store_build_conclude(struct store *db, struct build_source source,
                         const Control__BuildOutcome *outcome, struct error *err)
{
    if (outcome->failure)
        return record_failure(db, source, outcome->failure->step, outcome->failure->message, err);
    const Control__Artifact *result = outcome->result ? outcome->result->artifact : NULL;
    if (!result)
        return 0;
    if (add_artifact(db, source, result, outcome, err) < 0)
        return -1;
    return record_success(db, source, result->id, err);
}

int store_build_close(struct store *db, const Control__Status *end, struct error *err)
{
    /* The order is emptied, as it may hold a registry's password. */
    static const char sql[] =
        "WITH failed AS (UPDATE builds SET status = 'error', finished_at = now(), failure ="
        "   CASE WHEN $2 = 'killed' THEN 'the build was cancelled' ELSE concat_ws(': ',"
        "    format('the build''s sandbox ended (%s)', $2::text), nullif($3, '')) END"
        "  WHERE sandbox_id = $1 AND status = 'building')"
        " UPDATE operations SET operation = ''"
        " WHERE id = (SELECT operation_id FROM builds WHERE sandbox_id = $1)";
    return store_change(
        db, sql, PARAMS(P_TEXT(end->sandbox_id), P_TEXT(end->end_reason), P_TEXT(end->detail)),
        err);
}

int store_build_piece(struct store *db, struct build_source source, Build__Piece *piece,
                      struct arena *arena, struct error *err)
{
    static const char sql[] = REPORTED_BUILD
        " SELECT data, number + 1 = piece_count FROM build"
        "  JOIN build_files f USING (name_id) JOIN build_pieces ON file_id = f.id"
        " WHERE f.id = $3 AND number = $4::bigint";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(SOURCE(source), P_TEXT(piece->file_id), P_INT(piece->number)), err);
    if (!rows)
        return -1;
    piece->is_missing = PQntuples(rows) == 0;
    if (piece->is_missing)
        return 0;
    struct row row = { rows, 0, arena };
    struct bytes data = row_bytes(&row);
    piece->data = (ProtobufCBinaryData){ data.len, (uint8_t *)data.data };
    piece->is_last = row_bool(&row);
    return 0;
}

int store_builds_forget(struct store *db, const char *region, int64_t history_ms, struct error *err)
{
    static const char sql[] =
        "WITH upload AS (DELETE FROM build_files WHERE id IN (SELECT id FROM build_files"
        "   WHERE region = $1 AND used_at < now() - interval '1 day' LIMIT 10)),"
        " build AS (DELETE FROM builds WHERE id IN (SELECT id FROM builds b WHERE region = $1"
        "   AND coalesce(finished_at, created_at + interval '1 day') < now() - millis($2)"
        "   AND NOT EXISTS (SELECT FROM templates WHERE build_id = b.id) LIMIT 20))"
        " DELETE FROM template_names n WHERE region = $1 AND created_at < now() - interval '1 day'"
        "  AND NOT EXISTS (SELECT FROM builds WHERE name_id = n.id)";
    return store_change(db, sql, PARAMS(P_TEXT(region), P_INT(history_ms)), err);
}
