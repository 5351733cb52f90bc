/*
 * Copies of sandboxes that a node has, or may have, where no client can reach them. A doomed one is
 * killed once its node answers. A quarantined one, of which the node knows more than the database,
 * is left alone. Only the scheduler calls these.
 */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

struct stray {
    const char *sandbox_id;
    uint64_t generation;
};

/* What a node's inventory comes to. */
struct reconciliation {
    size_t *news; /* positions of the statuses that are newer than the stored ones */
    size_t news_count;
    size_t quarantined;
};

/* Brings the node's strays up to date with all that it says it has. */
int store_strays_reconcile(struct store *db, const char *node_id,
                           const Control__Inventory *inventory, struct arena *arena,
                           struct reconciliation *out, struct error *err);
/* Follows a quarantined sandbox as its timers pause or end it. */
int store_stray_observe(struct store *db, const char *node_id, const Control__Status *status,
                        struct error *err);

/* Doomed ones that have not been tried for `retry_ms`, which now count as tried. */
int store_strays_due(struct store *db, const char *node_id, int64_t retry_ms, struct arena *arena,
                     struct stray **out, size_t *count, struct error *err);
int store_stray_killed(struct store *db, const char *node_id, const struct stray *stray,
                       struct error *err);
