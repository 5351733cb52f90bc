/* What becomes of the work on a node that does not answer. Only the scheduler calls these. */
#pragma once

#include "store/store.h"

/*
 * Queues again all that was sent to the node. If another is ready in `epoch`, the sandboxes that it
 * had yet to start are taken off it, and whatever it made of them is doomed.
 */
int store_node_disown(struct store *db, const char *node_id, int64_t epoch, struct error *err);
/* Fails the operations on its sandboxes that have waited `waited_ms` and were never sent. */
int store_node_refuse_waiting(struct store *db, const char *node_id, int64_t waited_ms,
                              const struct error *why, struct error *err);

struct casualty {
    const char *sandbox_id;
    bool was_killed;
};

/*
 * If the node is removed, or has been silent for `grace_ms`: marks it lost and returns up to
 * `limit` of its sandboxes, whose copies are doomed and whose streams are cut. End those.
 */
int store_node_lose(struct store *db, const char *node_id, int64_t grace_ms, size_t limit,
                    struct arena *arena, struct casualty **out, size_t *count, struct error *err);
