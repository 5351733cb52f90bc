/* Where sandboxes are and how they fare. Only the scheduler writes this, inside a transaction. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

/* Puts the sandbox on a node under a new generation. A NULL node takes it off again. */
int store_sandbox_place(struct store *db, const char *id, const char *node_id, uint64_t *generation,
                        struct error *err);
/*
 * Records a status, unless a newer one is stored or the sandbox is not on that node. An ended
 * sandbox moves to history and its open operations are closed. Time spent running is booked as
 * usage. A NULL node is the scheduler's own verdict, which is always taken.
 */
int store_sandbox_observe(struct store *db, const char *node_id, const Control__Status *reported,
                          struct error *err);
/* After a rollback, the sandbox stands on another artifact. */
int store_sandbox_rebase(struct store *db, const char *id, const char *artifact_id,
                         struct error *err);
/* The node's started sandboxes that are not in `present` and were last heard of `quiet_ms` ago. */
int store_sandboxes_missing(struct store *db, const char *node_id, const char *const *present,
                            size_t present_count, int64_t quiet_ms, struct arena *arena,
                            const char ***out, size_t *count, struct error *err);
