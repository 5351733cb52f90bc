/* A sandbox's recent metrics, in a ring. Zeroed, it is empty. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "gpu/gpus.h"

#define SAMPLE_INTERVAL_MS 5000
#define SAMPLES_KEPT 720 /* an hour */

struct sample {
    int64_t time_ms;
    double cpu_percent;
    uint64_t memory_used, memory_cache, disk_used, disk_total;
    struct gpu_usage gpus;
};

struct samples {
    struct sample *ring;
    size_t count, oldest;
};

/* Drops the oldest once the ring is full. */
void samples_add(struct samples *samples, const struct sample *sample);
/* 0 is the oldest. */
struct sample *samples_at(const struct samples *samples, size_t index);
void samples_clear(struct samples *samples);
