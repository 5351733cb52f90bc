/* Prometheus's text format. Each function appends to `out`. */
#pragma once

#include "base/buffer.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define METRIC_MAX_LABELS 3

enum metric_type {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM,
};

/* The values of a family's labels, in their order. None may be NULL. */
struct labels {
    const char *texts[METRIC_MAX_LABELS];
};

#define LABELS(...) ((struct labels){ { __VA_ARGS__ } })
#define NO_LABELS LABELS(NULL)

struct family {
    enum metric_type type;
    const char *name;
    const char *help; /* one line, without a backslash */
    const char *labels[METRIC_MAX_LABELS];
};

/* Once, followed by all of its samples. */
void expose_family(struct buffer *out, const struct family *family);
void expose_sample(struct buffer *out, const struct family *family, struct labels labels,
                   double value);
/* A line of a histogram. `bound` is a bucket's, or NULL. */
void expose_part(struct buffer *out, const struct family *family, const char *suffix,
                 struct labels labels, const char *bound, double value);
/* A whole family without labels. */
void expose_gauge(struct buffer *out, const char *name, const char *help, double value);
