/*
 * Figures that a process adds up as it works. Safe from any thread, and free of locks: a change
 * costs a hash of the labels and an atomic addition or two, and allocates only for a new series.
 *
 * A metric is a static object, since it lasts and counts for the whole process. Label values come
 * from our own tables, never from a user. Should that fail, a metric still cannot grow without
 * bound: whatever does not fit is counted in one series whose labels are all "other".
 */
#pragma once

#include <stdatomic.h>

#include "metrics/exposition.h"

#define METRIC_MAX_SERIES 1024

struct metric {
    struct family family;
    _Atomic(struct series *) slots[METRIC_MAX_SERIES + 1]; /* a hash table, and "other" */
};

/* Of a counter or a gauge. Adding 0 makes the series known, so that its first rise is seen. */
void metric_add(struct metric *metric, struct labels labels, int64_t amount);
/* Of a histogram, which is exposed in seconds. */
void metric_observe_us(struct metric *metric, struct labels labels, int64_t duration_us);
/* What durations are measured with. */
int64_t metric_clock_us(void);

void metric_expose(struct buffer *out, const struct metric *metric);
