/* The nodes' GPUs, and who holds each. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

/* Makes the node's GPUs what its inventory says. */
int store_gpus_sync(struct store *db, const char *node_id, const Control__Inventory *inventory,
                    struct error *err);
/* Gives a sandbox that was just placed the smallest free ones that will do, and names them in
 * `start`. */
int store_gpus_assign(struct store *db, const char *sandbox_id, Control__Start *start,
                      struct arena *arena, struct error *err);

struct gpu_report {
    const char *id, *name;
    int64_t memory_mib;
    const char *sandbox_id; /* NULL if it is free */
};

int store_gpus_report(struct store *db, const char *node_id, struct arena *arena,
                      struct gpu_report **out, size_t *count, struct error *err);
