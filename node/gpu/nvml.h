/* NVIDIA's management library, which comes with the driver and so is loaded at run time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct nvml;

struct nvml_card {
    void *handle;
    char uuid[96], name[96];
    unsigned index, minor; /* the second is the N of /dev/nvidiaN */
    uint64_t memory_bytes;
};

/* ERR_NOT_FOUND if there is no driver: below `root`, or if that is empty on the host. */
struct nvml *nvml_open(const char *root, struct error *err);
void nvml_close(struct nvml *nvml);

/* The file that was loaded, which lies among the driver's other libraries. */
const char *nvml_path(const struct nvml *nvml);

/* These may block on the driver. Safe from any thread. */
int nvml_count(struct nvml *nvml, unsigned *out, struct error *err);
int nvml_describe(struct nvml *nvml, unsigned index, struct nvml_card *out, struct error *err);
int nvml_measure(struct nvml *nvml, const struct nvml_card *card, unsigned *busy_percent,
                 uint64_t *used_bytes, struct error *err);
