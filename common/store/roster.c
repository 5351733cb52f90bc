#include "store/roster.h"

#include "store/query.h"
#include "store/rounds.h"

/* A node that answers is seen every few seconds, unless no scheduler is there to ask it. */
#define IS_UNWATCHED "(n.silent_since IS NULL AND n.seen_at < now() - interval '20 seconds')"

/* Tenants' templates and snapshots that would go with the node `n`. */
#define SOLE_COPIES                                                                                \
    " FROM artifact_copies c JOIN artifacts a ON (a.id, a.region) = (c.artifact_id, c.region)"     \
    " WHERE c.node_id = n.id AND a.state = 'ready' AND a.tenant_id <> '" SYSTEM_TENANT             \
    "' AND EXISTS (SELECT FROM templates WHERE artifact_id = a.id) AND NOT EXISTS (SELECT FROM"    \
    "  whole_artifacts w WHERE w.id = a.id AND w.storage = n.storage AND NOT w.is_damaged)"

int store_node_register(struct store *db, const struct node_record *node, struct error *err)
{
    static const char sql[] =
        "INSERT INTO nodes (id, region, credential_hash, control_url, stream_address)"
        " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE"
        " SET credential_hash = $3, control_url = $4, stream_address = $5,"
        "  state = coalesce(nullif(nodes.state, 'removed'), 'active')";

    return store_change(db, sql,
                        PARAMS(P_TEXT(node->id), P_TEXT(node->region),
                               P_BYTES(node->credential_hash), P_TEXT(node->control_url),
                               P_TEXT(node->stream_address)),
                        err);
}

int store_node_token_add(struct store *db, struct bytes hash, const char *region, int64_t life_ms,
                         int64_t node_count, int64_t *expires_ms, struct error *err)
{
    static const char sql[] =
        "WITH expired AS (DELETE FROM node_tokens WHERE expires_at < now() OR nodes_left = 0)"
        " INSERT INTO node_tokens (hash, region, expires_at, nodes_left)"
        " VALUES ($1, $2, now() + millis($3), $4) RETURNING unix_ms(expires_at)";

    auto_result PGresult *rows = store_query(
        db, sql, PARAMS(P_BYTES(hash), P_TEXT(region), P_INT(life_ms), P_INT(node_count)), err);
    if (!rows)
        return -1;
    *expires_ms = row_int(&(struct row){ rows });
    return 0;
}

static int read_region(PGresult *result, struct arena *arena, const char **region,
                       struct error *err)
{
    auto_result PGresult *rows = result;
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "that credential is not known");
    *region = row_text(&(struct row){ rows, 0, arena });
    return 0;
}

int store_node_token_spend(struct store *db, struct bytes hash, struct arena *arena,
                           const char **region, struct error *err)
{
    static const char sql[] =
        "UPDATE node_tokens SET nodes_left = nodes_left - 1"
        " WHERE hash = $1 AND expires_at > now() AND nodes_left > 0 RETURNING region";
    return read_region(store_query(db, sql, PARAMS(P_BYTES(hash)), err), arena, region, err);
}

int store_node_recognise(struct store *db, const struct node_record *node, struct arena *arena,
                         const char **region, struct error *err)
{
    static const char sql[] =
        "SELECT region FROM nodes WHERE id = $1 AND credential_hash = $2 AND state <> 'removed'"
        " FOR NO KEY UPDATE";
    return read_region(
        store_query(db, sql, PARAMS(P_TEXT(node->id), P_BYTES(node->credential_hash)), err), arena,
        region, err);
}

int store_node_enrol(struct store *db, const struct node_record *node, const char *name,
                     struct error *err)
{
    static const char sql[] =
        "INSERT INTO nodes AS n"
        "  (id, region, credential_hash, control_url, stream_address, name)"
        " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE"
        " SET control_url = $4, stream_address = $5, name = $6,"
        "  state = coalesce(nullif(n.state, 'removed'), 'active')"
        " WHERE n.credential_hash = $3 AND n.region = $2";

    int changed =
        store_run(db, sql,
                  PARAMS(P_TEXT(node->id), P_TEXT(node->region), P_BYTES(node->credential_hash),
                         P_TEXT(node->control_url), P_TEXT(node->stream_address), P_TEXT(name)),
                  err);
    if (changed < 0 && err->code == ERR_EXISTS)
        return error_set(err, ERR_EXISTS,
                         "a node named '%s' exists already: remove it, or give this one a --name",
                         name);
    if (changed == 0)
        return error_set(err, ERR_CONFLICT,
                         "node %s joined with another credential or in another region: "
                         "give it a new --dir",
                         node->id);
    return changed < 0 ? -1 : 0;
}

static void read_report(struct row row, struct node_report *out)
{
    const char **texts[] = { &out->id,       &out->name,     &out->region,   &out->state,
                             &out->health,   &out->problem,  &out->software, &out->control_url,
                             &out->runtimes, &out->templates };
    int64_t *numbers[] = { &out->cpu_count,    &out->memory_mib,    &out->reserved_cpus,
                           &out->reserved_mib, &out->running,       &out->paused,
                           &out->unmovable,    &out->quarantined,   &out->joined_ms,
                           &out->seen_ms,      &out->silent_ms,     &out->drain_started_ms,
                           &out->gpu_count,    &out->reserved_gpus, &out->sole_copies };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = row_text(&row);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        *numbers[i] = row_int(&row);
}

int store_nodes_report(struct store *db, const char *region, const char *id_or_name,
                       struct arena *arena, struct node_report **out, size_t *count,
                       struct error *err)
{
    static const char sql[] =
        "SELECT n.id, coalesce(n.name, n.id), n.region,"
        "  CASE WHEN n.state = 'draining' AND held.sandboxes = 0 AND NOT EXISTS (SELECT FROM"
        "   stored_artifacts WHERE node_id = n.id AND state = 'wanted' AND unreferenced_at IS NULL)"
        "   AND (n.storage IS NULL OR sole.copies = 0) THEN 'drained' ELSE n.state END,"
        "  CASE WHEN is_foreign THEN 'quarantined' WHEN seen_at IS NULL THEN 'joining'"
        "   WHEN lost_at IS NOT NULL THEN 'lost'"
        "   WHEN silent_since IS NOT NULL OR " IS_UNWATCHED
        " THEN 'unreachable' ELSE 'ready' END,"
        "  CASE WHEN " IS_UNWATCHED
        " THEN 'no scheduler leads its region' ELSE problem END,"
        "  software, control_url, array_to_string(runtimes, ','),"
        "  (SELECT string_agg(DISTINCT t.name, ',') FROM artifact_copies c"
        "   JOIN templates t USING (artifact_id)"
        "   WHERE c.node_id = n.id AND t.tenant_id = '" SYSTEM_TENANT
        "'),"
        "  n.cpu_count, n.memory_mib, held.cpu_count, held.memory_mib, running, paused, unmovable,"
        "  (SELECT count(*) FROM strays WHERE node_id = n.id AND NOT is_doomed),"
        "  unix_ms(joined_at), unix_ms(seen_at), unix_ms(silent_since), unix_ms(drain_started_at),"
        "  (SELECT count(*) FROM gpus WHERE node_id = n.id), held.gpu_count, sole.copies"
        " FROM nodes n, LATERAL (SELECT count(*) AS sandboxes, sum(gpu_count) AS gpu_count,"
        "   sum(cpu_count) FILTER (WHERE state <> 'paused') AS cpu_count,"
        "   sum(memory_mib) FILTER (WHERE holds_memory) AS memory_mib,"
        "   count(*) FILTER (WHERE state <> 'paused') AS running,"
        "   count(*) FILTER (WHERE state = 'paused') AS paused, count(cannot_move) AS unmovable"
        "  FROM sandboxes WHERE node_id = n.id) held,"
        "  LATERAL (SELECT count(*) AS copies" SOLE_COPIES
        ") sole"
        " WHERE n.state <> 'removed' AND n.region = coalesce($1, n.region)"
        " AND coalesce($2, n.id) IN (n.id, n.name) ORDER BY n.id = $2 DESC, n.region, 2";

    auto_result PGresult *rows =
        store_query(db, sql, PARAMS(P_TEXT(region), P_TEXT(id_or_name)), err);
    return ROWS_READ(rows, read_report, arena, out, count);
}

static void read_resident(struct row row, struct resident *out)
{
    out->sandbox_id = row_text(&row);
    out->tenant = row_text(&row);
    out->state = row_text(&row);
    out->memory_mib = row_int(&row);
    out->cannot_move = row_text(&row);
}

int store_node_residents(struct store *db, const char *id, struct arena *arena,
                         struct resident **out, size_t *count, struct error *err)
{
    static const char sql[] =
        "SELECT s.id, t.name, s.state, s.memory_mib, s.cannot_move"
        " FROM sandboxes s JOIN tenants t ON t.id = s.tenant_id WHERE node_id = $1"
        " UNION ALL SELECT sandbox_id, NULL, state, 0, NULL"
        " FROM strays WHERE node_id = $1 AND NOT is_doomed ORDER BY 1";

    auto_result PGresult *rows = store_query(db, sql, PARAMS(P_TEXT(id)), err);
    return ROWS_READ(rows, read_resident, arena, out, count);
}

static int hold_rounds(struct store *db, const char *node_id, struct error *err)
{
    static const char sql[] = BETWEEN_ROUNDS("SELECT region FROM nodes WHERE id = $1");
    return store_change(db, sql, PARAMS(P_TEXT(node_id)), err);
}

int store_node_set_state(struct store *db, const char *id, const char *state, struct error *err)
{
    static const char sql[] =
        "WITH retried AS (UPDATE sandboxes SET cannot_move = NULL"
        "  WHERE node_id = $1 AND cannot_move IS NOT NULL),"
        " forgiven AS (UPDATE stored_artifacts SET problem = NULL, failing_since = NULL"
        "  WHERE node_id = $1 AND (problem IS NOT NULL OR failing_since IS NOT NULL))"
        " UPDATE nodes SET state = $2,"
        "  drain_started_at = CASE WHEN $2 = 'draining' THEN coalesce(drain_started_at, now()) END"
        " WHERE id = $1 AND state <> 'removed'";

    if (hold_rounds(db, id, err) < 0)
        return -1;
    return store_change(db, sql, PARAMS(P_TEXT(id), P_TEXT(state)), err);
}

int store_node_remove(struct store *db, const char *id, struct error *err)
{
    static const char sql[] =
        "WITH copy AS (DELETE FROM artifact_copies WHERE node_id = $1),"
        " stray AS (DELETE FROM strays WHERE node_id = $1)"
        " UPDATE nodes SET state = 'removed', ready_epoch = NULL, drain_started_at = NULL"
        " WHERE id = $1";

    if (hold_rounds(db, id, err) < 0)
        return -1;
    return store_change(db, sql, PARAMS(P_TEXT(id)), err);
}

int store_node_doom_quarantined(struct store *db, const char *id, struct error *err)
{
    static const char sql[] = "UPDATE strays SET is_doomed = true WHERE node_id = $1";

    if (hold_rounds(db, id, err) < 0)
        return -1;
    return store_change(db, sql, PARAMS(P_TEXT(id)), err);
}
