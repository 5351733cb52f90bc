/* What the region's object stores hold, should hold, and may let go of. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

/* Notes the templates and snapshots that a node with a store has, and that store lacks. */
int store_stored_want_artifacts(struct store *db, const char *region, struct error *err);
/* The same for pause images: those of the node, or only that of `sandbox_id`. */
int store_stored_want_images(struct store *db, const char *node_id, const char *sandbox_id,
                             struct error *err);

/* An artifact in the store of one node. */
struct transfer {
    const char *artifact_id;
    const char *node_id;
    Control__Transfer__Action action;
    bool is_urgent;
};

/* A few for each node that is ready in `epoch`. They are due again after `lease_ms`. */
int store_transfers_claim(struct store *db, const char *region, int64_t epoch, int64_t lease_ms,
                          struct arena *arena, struct transfer **out, size_t *count,
                          struct error *err);
/* Makes those due again that an earlier leader had sent. */
int store_transfers_recover(struct store *db, const char *region, struct error *err);

/* `base_id` is empty for an image. The base is wanted from now on. */
int store_transfer_uploaded(struct store *db, const struct transfer *transfer, const char *base_id,
                            struct error *err);
int store_transfer_erased(struct store *db, const struct transfer *transfer, struct error *err);
/* With a NULL `failure` it was only not done yet. ERR_NOT_FOUND: the node no longer has it. */
int store_transfer_postpone(struct store *db, const struct transfer *transfer,
                            const struct error *failure, int64_t delay_ms, struct error *err);
/* Notes that the store was away. Returns 1 if it has been so for `patience_ms`, 0 if not, or -1. */
int store_transfer_missed(struct store *db, const struct transfer *transfer, int64_t patience_ms,
                          struct error *err);
/* What a fetch by that node found. */
int store_stored_judge(struct store *db, const char *artifact_id, const char *node_id,
                       bool is_damaged, struct error *err);

/* Marks and sweeps: what nothing has referred to for `grace_ms` is to be erased. */
int store_stored_collect(struct store *db, const char *region, int64_t grace_ms, struct error *err);
