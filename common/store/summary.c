#include "store/summary.h"

#include "store/sandbox_filter.h"

/* clang-format off */
#define MATCHING(table, condition)                                                                 \
    "SELECT " SANDBOX_STATE_SQL " state, metadata, cpu_count, memory_mib, holds_memory"            \
    " FROM " table " WHERE " condition " AND " SANDBOX_FILTER_SQL
#define MATCHES                                                                                    \
    "(" MATCHING("sandboxes", "true") " UNION ALL "                                                \
    MATCHING("ended_sandboxes", "'ended' = ANY ($2::text[])") ") match"
/* clang-format on */

static struct tally read_tally(struct row *row)
{
    struct tally tally = { .value = row_text(row) };
    tally.sandboxes = row_int(row);
    tally.running = row_int(row);
    tally.paused = row_int(row);
    tally.ended = row_int(row);
    tally.kept = row_int(row);
    tally.cpu_count = row_int(row);
    tally.memory_mib = row_int(row);
    return tally;
}

/* The total is the first row, also when nothing matches. */
static int count_groups(struct store *db, const struct sandbox_filter *filter,
                        const char *group_key, size_t limit, struct arena *arena,
                        struct summary *out, struct error *err)
{
    static const char sql[] =
        "SELECT value, count(*), count(*) FILTER (WHERE state = 'running'),"
        "  count(*) FILTER (WHERE state = 'paused'), count(*) FILTER (WHERE state = 'ended'),"
        "  count(*) FILTER (WHERE state <> 'ended' AND metadata ?| '{kept_reason,kept_until}'),"
        "  sum(cpu_count) FILTER (WHERE state = 'running'),"
        "  sum(memory_mib) FILTER (WHERE state <> 'ended' AND holds_memory), count(*) OVER () - 1"
        " FROM (SELECT *, metadata ->> $13::text AS value FROM " MATCHES
        ") labelled"
        " GROUP BY ROLLUP (value) HAVING GROUPING(value) = 1 OR $13 IS NOT NULL"
        " ORDER BY GROUPING(value) DESC, count(*) DESC, value LIMIT $14";

    auto_result PGresult *rows = store_query_planned(
        db, sql, PARAMS(SANDBOX_FILTER_PARAMS(filter), P_TEXT(group_key), P_INT(limit + 1)), err);
    if (!rows)
        return -1;
    struct row first = { rows, 0, arena };
    out->total = read_tally(&first);
    out->all_group_count = row_int(&first);
    out->group_count = PQntuples(rows) - 1;
    out->groups = ARENA_NEW(arena, struct tally, out->group_count);
    for (size_t i = 0; i < out->group_count; i++)
        out->groups[i] = read_tally(&(struct row){ rows, i + 1, arena });
    return 0;
}

static int list_keys(struct store *db, const struct sandbox_filter *filter, size_t limit,
                     struct arena *arena, struct summary *out, struct error *err)
{
    static const char sql[] = "SELECT key FROM " MATCHES
                              ", jsonb_object_keys(metadata) key"
                              " GROUP BY key ORDER BY count(*) DESC, key LIMIT $13";

    auto_result PGresult *rows =
        store_query_planned(db, sql, PARAMS(SANDBOX_FILTER_PARAMS(filter), P_INT(limit)), err);
    return rows_texts(rows, arena, &out->keys, &out->key_count);
}

int store_sandboxes_summarize(struct store *db, const struct sandbox_filter *filter,
                              const char *group_key, size_t limit, struct arena *arena,
                              struct summary *out, struct error *err)
{
    if (count_groups(db, filter, group_key, limit, arena, out, err) < 0)
        return -1;
    return list_keys(db, filter, limit, arena, out, err);
}
