/*
 * The host's NVIDIA cards. A set of them is written as their UUIDs, joined by commas.
 *
 * Nothing blocks once they are found, and all is safe from any thread.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "gpu/nvml.h"

#define MAX_SANDBOX_GPUS 8
#define GPU_IDS_SIZE (MAX_SANDBOX_GPUS * 48)

struct gpu_config {
    const char *wanted; /* all, none, or UUIDs and indexes joined by commas */
    const char *cdi_folders;
    const char *driver_root; /* may be NULL */
};

struct gpus;

/* A host without cards has none, unless `wanted` names some. NULL on failure. */
struct gpus *gpus_find(const struct gpu_config *config, struct error *err);
void gpus_free(struct gpus *gpus);

/* NULL past the end. Accepts NULL. */
const struct nvml_card *gpus_at(const struct gpus *gpus, size_t index);
bool gpu_ids_overlap(const char *ids, const char *others);

/* A new array of the CDI `containerEdits` that pass them in. NULL on failure. */
json_t *gpus_edits(const struct gpus *gpus, const char *ids, struct error *err);

struct gpu_usage {
    double busy_percent; /* the mean */
    uint64_t memory_used, memory_total;
};

/* As of a moment ago. Accepts NULL. */
struct gpu_usage gpus_usage(const struct gpus *gpus, const char *ids);
