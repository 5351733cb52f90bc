/* Sandboxes that should leave their node, and how far each has got. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

struct traveller {
    const char *sandbox_id;
    const char *node_id;
    const Control__Status *status;
    uint64_t memory_mib, cpu_count;
    const char *moving_to;      /* these two may be NULL */
    const char *upload_problem; /* of its image, or of the one below */
    bool is_drained_out;        /* its node is draining, and answers */
    bool has_storage, has_gpus, is_portable;
    bool has_orders; /* that are still open */
    bool will_wake;  /* it is in transit, or one of those would wake it */
};

/*
 * Those on draining nodes; the portable ones of lost nodes; and the portable ones for which an
 * operation waits, on a silent node or for room. All that are under way come first, and then as
 * many others as keep their number within `limit`.
 */
int store_travellers_due(struct store *db, const char *region, int64_t epoch, size_t limit,
                         struct arena *arena, struct traveller **out, size_t *count,
                         struct error *err);
/* It is due again after `delay_ms`. `moving_to` may be NULL. */
int store_traveller_wait(struct store *db, const char *sandbox_id, const char *moving_to,
                         int64_t delay_ms, struct error *err);
/* The same, for whichever sandbox has that pause image. `why_not`, unless NULL, ends its drain. */
int store_traveller_turn_back(struct store *db, const char *image_id, const char *why_not,
                              int64_t delay_ms, struct error *err);
/* Tells the operator why it stays, if its node is draining. */
int store_traveller_give_up(struct store *db, const char *sandbox_id, const char *why,
                            struct error *err);

/*
 * Places the sandbox with that pause image on `node_id`, and dooms the copy that it leaves. Does
 * nothing if it is no longer portable, or its node owes an answer.
 */
int store_traveller_move(struct store *db, const char *image_id, const char *node_id, int64_t epoch,
                         struct error *err);
/* Those that are in transit or arriving, and need any order at all to go on. Each every `again_ms`.
 */
int store_travellers_to_nudge(struct store *db, const char *region, int64_t epoch, int64_t again_ms,
                              struct arena *arena, const char ***ids, size_t *count,
                              struct error *err);
/* NULL on failure. */
Control__Arrival *store_traveller_arrival(struct store *db, const char *sandbox_id,
                                          struct arena *arena, struct error *err);
/* Its node has answered an order, so its status is up to date. */
int store_traveller_heard(struct store *db, const char *sandbox_id, struct error *err);
