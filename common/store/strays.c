#include "store/strays.h"

#include <inttypes.h>

#include "store/query.h"
#include "store/sandboxes.h"

struct columns {
    const char **ids, **generations, **revisions, **states;
};

static struct columns columns_of(const Control__Inventory *inventory, struct arena *arena)
{
    size_t count = inventory->n_sandboxes;
    struct columns out = { ARENA_NEW(arena, const char *, count),
                           ARENA_NEW(arena, const char *, count),
                           ARENA_NEW(arena, const char *, count),
                           ARENA_NEW(arena, const char *, count) };
    for (size_t i = 0; i < count; i++) {
        const Control__Status *status = inventory->sandboxes[i];
        out.ids[i] = status->sandbox_id;
        out.generations[i] = arena_printf(arena, "%" PRId64, (int64_t)status->generation);
        out.revisions[i] = arena_printf(arena, "%" PRId64, (int64_t)status->revision);
        out.states[i] = sandbox_state_name(status->state);
    }
    return out;
}

int store_strays_reconcile(struct store *db, const char *node_id,
                           const Control__Inventory *inventory, struct arena *arena,
                           struct reconciliation *out, struct error *err)
{
    /* A copy is doomed only if the database has a record of what became of that generation. */
    static const char sql[] =
        "WITH copy AS (SELECT DISTINCT ON (r.id) r.*, r.revision > live.revision AS is_news,"
        "   coalesce(live.node_id = $1 AND live.generation = r.generation, false) AS is_home,"
        "   coalesce(live.generation > r.generation, ended.generation >= r.generation, false)"
        "    AS is_past"
        "  FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::text[])"
        "   WITH ORDINALITY r (id, generation, revision, state, position)"
        "  LEFT JOIN sandboxes live USING (id) LEFT JOIN ended_sandboxes ended USING (id)),"
        " gone AS (DELETE FROM strays WHERE node_id = $1 AND NOT is_doomed"
        "  AND sandbox_id NOT IN (SELECT id FROM copy WHERE NOT is_home)),"
        " stray AS (INSERT INTO strays AS s"
        "   (node_id, region, sandbox_id, generation, state, is_doomed)"
        "  SELECT $1, region, copy.id, generation, copy.state, is_past FROM copy, nodes"
        "  WHERE nodes.id = $1 AND NOT is_home ON CONFLICT (node_id, sandbox_id) DO UPDATE"
        "  SET generation = excluded.generation, state = excluded.state, tried_at = NULL,"
        "   is_doomed = excluded.is_doomed OR (s.is_doomed AND s.generation >= excluded.generation)"
        "  RETURNING is_doomed)"
        " SELECT position - 1 FROM copy WHERE is_home AND is_news"
        " UNION ALL SELECT -1 FROM stray WHERE NOT is_doomed";

    size_t count = inventory->n_sandboxes;
    struct columns given = columns_of(inventory, arena);
    auto_result PGresult *rows = store_query(
        db, sql,
        PARAMS(P_TEXT(node_id), P_TEXTS(given.ids, count), P_TEXTS(given.generations, count),
               P_TEXTS(given.revisions, count), P_TEXTS(given.states, count)),
        err);
    if (!rows)
        return -1;
    *out = (struct reconciliation){ ARENA_NEW(arena, size_t, count) };
    for (int i = 0; i < PQntuples(rows); i++) {
        int64_t position = row_int(&(struct row){ rows, i });
        if (position < 0)
            out->quarantined++;
        else
            out->news[out->news_count++] = position;
    }
    return 0;
}

int store_stray_observe(struct store *db, const char *node_id, const Control__Status *status,
                        struct error *err)
{
    static const char sql[] =
        "WITH ended AS (DELETE FROM strays"
        "  WHERE node_id = $1 AND sandbox_id = $2 AND NOT is_doomed AND $3 = 'ended')"
        " UPDATE strays SET state = $3 WHERE node_id = $1 AND sandbox_id = $2 AND $3 <> 'ended'";
    return store_change(db, sql,
                        PARAMS(P_TEXT(node_id), P_TEXT(status->sandbox_id),
                               P_TEXT(sandbox_state_name(status->state))),
                        err);
}

static void read_stray(struct row row, struct stray *out)
{
    out->sandbox_id = row_text(&row);
    out->generation = row_int(&row);
}

int store_strays_due(struct store *db, const char *node_id, int64_t retry_ms, struct arena *arena,
                     struct stray **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "UPDATE strays SET tried_at = now() WHERE node_id = $1 AND is_doomed"
        " AND coalesce(tried_at < now() - millis($2), true) RETURNING sandbox_id, generation";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(node_id), P_INT(retry_ms)), err);
    return ROWS_READ(rows, read_stray, arena, out, count);
}

int store_stray_killed(struct store *db, const char *node_id, const struct stray *stray,
                       struct error *err)
{
    static const char sql[] =
        "DELETE FROM strays WHERE node_id = $1 AND sandbox_id = $2 AND generation = $3";
    return store_change(
        db, sql, PARAMS(P_TEXT(node_id), P_TEXT(stray->sandbox_id), P_INT(stray->generation)), err);
}
