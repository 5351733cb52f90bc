/* How much was run. A sandbox counts with its whole size while it runs, else with its GPUs. */
#pragma once

#include "store/store.h"

struct usage_filter {
    const char *tenant_id;
    const char *key_id;       /* only the sandboxes that it created; may be NULL */
    const char *metadata_key; /* groups by its value; NULL groups by the creating key */
    int64_t since_ms, until_ms;
};

struct usage_total {
    const char *group;    /* NULL for sandboxes without that metadata */
    const char *key_name; /* if the group is a key */
    int64_t sandboxes;
    int64_t running_ms, vcpu_ms, gib_ms, gpu_ms;
};

/* The most vCPU time first. Sandboxes that still run count up to now. */
int store_usage_sum(struct store *db, const struct usage_filter *filter, size_t limit,
                    struct arena *arena, struct usage_total **out, size_t *count,
                    struct error *err);
