/* A struct sandbox_filter in a statement, as parameters $1 to $12. Only this folder includes it. */
#pragma once

#include "store/query.h"
#include "store/sandboxes.h"

/* A sandbox counts as ended from the moment that its kill is committed. */
#define SANDBOX_STATE_SQL "CASE WHEN killed_by IS NULL THEN state ELSE 'ended' END"

/*
 * Holds for `sandboxes` and `ended_sandboxes`. Use it with store_query_planned. It spells the state
 * out, since the planner takes a CASE to match next to nothing.
 */
#define SANDBOX_FILTER_SQL                                                                         \
    "tenant_id = $1 AND (killed_by IS NULL AND state = ANY ($2)"                                   \
    "  OR killed_by IS NOT NULL AND 'ended' = ANY ($2))"                                           \
    " AND ($3::jsonb IS NULL OR metadata @> $3 OR ($12::boolean AND NOT EXISTS"                    \
    "  (SELECT FROM jsonb_object_keys(metadata) key WHERE key NOT LIKE 'paddock.%')))"             \
    " AND ($4::text IS NULL OR $4 IN (template_id, template_name))"                                \
    " AND ($5::text IS NULL OR region = $5) AND created_at >= from_unix_ms($6)"                    \
    " AND ($7::text IS NULL OR name = $7)"                                                         \
    " AND ($8::text IS NULL OR created_by IN"                                                      \
    "  (SELECT k.id FROM api_keys k WHERE k.tenant_id = $1 AND $8 IN (k.id, k.name)))"             \
    " AND ($9::text IS NULL OR starts_with(id, $9) OR strpos(name, $9) > 0)"                       \
    " AND (cardinality($10::text[]) = 0 OR metadata ?& $10)"                                       \
    " AND (cardinality($11::text[]) = 0 OR NOT metadata ?| $11)"

#define SANDBOX_FILTER_PARAMS(filter)                                                              \
    P_TEXT((filter)->tenant_id), P_TEXTS((filter)->states, (filter)->state_count),                 \
        P_PAIRS((filter)->metadata), P_TEXT((filter)->template_ref), P_TEXT((filter)->region),     \
        P_INT((filter)->started_after_ms), P_TEXT((filter)->name), P_TEXT((filter)->created_by),   \
        P_TEXT((filter)->search), P_TEXTS((filter)->with_keys, (filter)->with_key_count),          \
        P_TEXTS((filter)->without_keys, (filter)->without_key_count),                              \
        P_BOOL((filter)->or_unlabelled)
