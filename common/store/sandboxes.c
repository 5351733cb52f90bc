#include "store/sandboxes.h"

#include "base/id.h"
#include "base/text.h"
#include "policy/cleanup.h"
#include "store/sandbox_filter.h"

#define COLUMNS                                                                                    \
    "id, tenant_id, region, name, created_by, unix_us(created_at) AS created_us,"                  \
    " template_id, template_name, artifact_id, type, resources, metadata, sealed_config,"          \
    " killed_by, node_id, (SELECT stream_address FROM nodes WHERE nodes.id = node_id),"            \
    " (SELECT unix_ms(silent_since) FROM nodes WHERE nodes.id = node_id AND s.state <> 'ended'),"  \
    " NOT may_be_awake AND EXISTS (SELECT FROM whole_artifacts w"                                  \
    "  WHERE w.id = image_id AND w.region = s.region AND NOT is_damaged),"                         \
    " generation, status, egress, added_metadata, cleanup_by, cleanup_cause"

const char *sandbox_state_name(Control__State state)
{
    static const char *const names[] = {
        [CONTROL__STATE__STARTING] = "starting",
        [CONTROL__STATE__RUNNING] = "running",
        [CONTROL__STATE__PAUSED] = "paused",
        [CONTROL__STATE__ENDED] = "ended",
    };
    return (size_t)state < ARRAY_LEN(names) ? names[state] : names[CONTROL__STATE__STARTING];
}

/* A cleanup notes who and why beforehand, and may then find that it must leave the sandbox. */
static void read_cleanup(struct row *row, struct sandbox *out, Control__Status *status)
{
    const char *by = row_text(row), *cause = row_text(row);
    if (!by || !text_equal(status->end_reason, END_BY_CLEANUP))
        return;
    out->killed_by = by;
    status->detail =
        arena_printf(row->arena, "%s%s%s", cause, *status->detail ? "; " : "", status->detail);
}

static void read_sandbox(struct row row, struct sandbox *out)
{
    out->id = row_text(&row);
    out->tenant_id = row_text(&row);
    out->region = row_text(&row);
    out->name = row_text(&row);
    out->created_by = row_text(&row);
    out->created_us = row_int(&row);
    out->template_id = row_text(&row);
    out->template_name = row_text(&row);
    out->artifact_id = row_text(&row);
    out->type = row_text(&row);
    out->resources = row_message(&row, &control__resources__descriptor);
    out->metadata = row_pairs(&row);
    out->sealed_config = row_bytes(&row);
    out->killed_by = row_text(&row);
    out->node_id = row_text(&row);
    out->node_address = row_text(&row);
    out->unreachable_ms = row_int(&row);
    out->is_stored = row_bool(&row);
    out->generation = row_int(&row);

    Control__Status *status = row_message(&row, &control__status__descriptor);
    if (!status->policy)
        status->policy = MESSAGE_NEW(row.arena, control__policy);
    out->status = status;
    out->egress = row_message(&row, &control__egress__descriptor);
    out->added_metadata = row_pairs(&row);
    read_cleanup(&row, out, status);
}

int store_sandbox_insert(struct store *db, struct sandbox *sandbox, struct arena *arena,
                         struct error *err)
{
    /* The lock keeps a sandbox from slipping past its tenant's deletion. */
    static const char sql[] =
        "INSERT INTO sandboxes (id, tenant_id, region, name, created_by, template_id,"
        "  template_name, artifact_id, type, memory_mib, resources, metadata, sealed_config,"
        "  cpu_count, egress, added_metadata, gpu_count, gpu_memory_mib)"
        " SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,"
        "  coalesce($15, egress), $16, $17, $18 FROM tenants WHERE id = $2 AND deleted_at IS NULL"
        " AND EXISTS (SELECT FROM artifacts WHERE id = $8 AND state = 'ready')"
        " FOR KEY SHARE RETURNING egress";

    auto_result PGresult *rows = store_query(
        db, sql,
        PARAMS(P_TEXT(sandbox->id), P_TEXT(sandbox->tenant_id), P_TEXT(sandbox->region),
               P_TEXT(sandbox->name), P_TEXT(sandbox->created_by), P_TEXT(sandbox->template_id),
               P_TEXT(sandbox->template_name), P_TEXT(sandbox->artifact_id), P_TEXT(sandbox->type),
               P_INT(sandbox->resources->memory_mib), P_MESSAGE(sandbox->resources),
               P_PAIRS(&sandbox->metadata), P_BYTES(sandbox->sealed_config),
               P_INT(sandbox->resources->cpu_count), P_MESSAGE(sandbox->egress),
               P_PAIRS(&sandbox->added_metadata), P_INT(sandbox->resources->gpu_count),
               P_INT(sandbox->resources->gpu_memory_mib)),
        err);
    if (!rows && err->code == ERR_EXISTS)
        return error_set(err, ERR_EXISTS, "a sandbox named '%s' exists already", sandbox->name);
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "template '%s', or the tenant, was deleted",
                         sandbox->template_id);
    sandbox->egress = row_message(&(struct row){ rows, 0, arena }, &control__egress__descriptor);
    return 0;
}

int store_sandbox_find(struct store *db, const char *tenant_id, const char *region,
                       const char *id_or_name, struct arena *arena, struct sandbox *out,
                       struct error *err)
{
    /* Nearly every call is for a live one by id, and a plan costs by its size to set up. */
    static const char usual[] =
        "SELECT " COLUMNS " FROM sandboxes s WHERE id = $2 AND tenant_id = coalesce($1, tenant_id)";
    static const char sql[] =
        "SELECT " COLUMNS
        " FROM sandboxes s WHERE id = $3 AND tenant_id = coalesce($1, tenant_id)"
        " UNION ALL SELECT " COLUMNS
        " FROM sandboxes s"
        "  WHERE tenant_id = $1 AND region = $2 AND name = $3 AND killed_by IS NULL"
        " UNION ALL SELECT " COLUMNS
        " FROM ended_sandboxes s"
        "  WHERE id = $3 AND tenant_id = coalesce($1, tenant_id)"
        " LIMIT 1";

    auto_result PGresult *rows = NULL;
    if (strlen(id_or_name) == ID_LEN &&
        !(rows = store_query(db, usual, PARAMS(P_TEXT(tenant_id), P_TEXT(id_or_name)), err)))
        return -1;
    if (PQntuples(rows) == 0) {
        result_release(&rows);
        rows = store_query(db, sql, PARAMS(P_TEXT(tenant_id), P_TEXT(region), P_TEXT(id_or_name)),
                           err);
    }
    if (!rows)
        return -1;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found", id_or_name);
    read_sandbox((struct row){ rows, 0, arena }, out);
    return 0;
}

static int expect_live(int rows, const char *id, struct error *err)
{
    if (rows == 0)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found: it has just ended", id);
    return rows < 0 ? -1 : 0;
}

int store_sandbox_lock(struct store *db, const char *id, struct error *err)
{
    static const char sql[] = "SELECT FROM sandboxes WHERE id = $1 FOR UPDATE";
    return expect_live(store_run(db, sql, PARAMS(P_TEXT(id)), err), id, err);
}

int store_sandbox_condemn(struct store *db, const char *id, const char *killed_by,
                          struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET killed_by = $2 WHERE id = $1 AND killed_by IS NULL";
    return expect_live(store_run(db, sql, PARAMS(P_TEXT(id), P_TEXT(killed_by)), err), id, err);
}

/* clang-format off */
#define MATCHING(table, condition, beyond, order)                                                  \
    "(SELECT " COLUMNS " FROM " table " s WHERE " condition " AND " SANDBOX_FILTER_SQL               \
    " AND ($14::text IS NULL OR (created_at, id) " beyond " (from_unix_us($13), $14))"             \
    " ORDER BY created_at " order ", id " order " LIMIT $15)"
#define LISTING(beyond, order)                                                                     \
    MATCHING("sandboxes", "true", beyond, order) " UNION ALL "                                     \
    MATCHING("ended_sandboxes", "'ended' = ANY ($2::text[])", beyond, order)                       \
    " ORDER BY created_us " order ", id " order " LIMIT $15"
/* clang-format on */

int store_sandboxes_list(struct store *db, const struct sandbox_filter *filter,
                         const struct page *page, struct arena *arena, struct sandbox **out,
                         size_t *count, struct error *err)
{
    auto_result PGresult *rows =
        store_query_planned(db, page->oldest_first ? LISTING(">", "ASC") : LISTING("<", "DESC"),
                            PARAMS(SANDBOX_FILTER_PARAMS(filter), P_INT(page->after.created_us),
                                   P_TEXT(page->after.id), P_INT(page->limit)),
                            err);
    return ROWS_READ(rows, read_sandbox, arena, out, count);
}
