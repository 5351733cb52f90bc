#include "metrics/metric.h"

#include <time.h>

#include "base/text.h"

#define OVERFLOW_SLOT METRIC_MAX_SERIES
#define MAX_PROBES 64

static const struct {
    int64_t us;
    const char *text;
} bounds[] = {
    { 1000, "0.001" },  { 5000, "0.005" },    { 10000, "0.01" },     { 25000, "0.025" },
    { 50000, "0.05" },  { 100000, "0.1" },    { 250000, "0.25" },    { 500000, "0.5" },
    { 1000000, "1" },   { 2500000, "2.5" },   { 5000000, "5" },      { 10000000, "10" },
    { 30000000, "30" }, { 120000000, "120" }, { INT64_MAX, "+Inf" },
};

struct series {
    struct labels labels;                       /* its own copies */
    _Atomic int64_t value;                      /* of a histogram, the sum in microseconds */
    _Atomic int64_t buckets[ARRAY_LEN(bounds)]; /* each without those below it */
};

/* FNV-1a */
static uint32_t hash_of(const struct labels *labels)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < METRIC_MAX_LABELS && labels->texts[i]; i++)
        for (const char *at = labels->texts[i]; *at; at++)
            hash = (hash ^ (uint8_t)*at) * 16777619U;
    return hash;
}

static bool has_labels(const struct series *series, const struct labels *labels)
{
    for (size_t i = 0; i < METRIC_MAX_LABELS && labels->texts[i]; i++)
        if (!text_equal(series->labels.texts[i], labels->texts[i]))
            return false;
    return true;
}

/* Whoever is in the slot afterwards, which is another series if that came first. */
static struct series *occupy(_Atomic(struct series *) *slot, const struct labels *labels)
{
    struct series *holder = *slot;
    if (holder)
        return holder;

    struct series *made = xcalloc(1, sizeof *made);
    for (size_t i = 0; i < METRIC_MAX_LABELS && labels->texts[i]; i++)
        made->labels.texts[i] = xstrdup(labels->texts[i]);
    if (atomic_compare_exchange_strong(slot, &holder, made))
        return made;
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        free((char *)made->labels.texts[i]);
    free(made);
    return holder;
}

static struct series *series_of(struct metric *metric, const struct labels *labels)
{
    uint32_t hash = hash_of(labels);
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        struct series *series = occupy(&metric->slots[(hash + probe) % METRIC_MAX_SERIES], labels);
        if (has_labels(series, labels))
            return series;
    }
    struct labels other;
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        other.texts[i] = "other";
    return occupy(&metric->slots[OVERFLOW_SLOT], &other);
}

void metric_add(struct metric *metric, struct labels labels, int64_t amount)
{
    atomic_fetch_add_explicit(&series_of(metric, &labels)->value, amount, memory_order_relaxed);
}

void metric_observe_us(struct metric *metric, struct labels labels, int64_t duration_us)
{
    struct series *series = series_of(metric, &labels);
    size_t bucket = 0;
    while (duration_us > bounds[bucket].us)
        bucket++;
    atomic_fetch_add_explicit(&series->buckets[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&series->value, MAX(duration_us, 0), memory_order_relaxed);
}

int64_t metric_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The count is the sum of the buckets as they were read, so the two agree whatever runs meanwhile.
 */
static void expose_histogram(struct buffer *out, const struct family *family,
                             const struct series *series)
{
    int64_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++) {
        count += series->buckets[i];
        expose_part(out, family, "_bucket", series->labels, bounds[i].text, (double)count);
    }
    expose_part(out, family, "_sum", series->labels, NULL, (double)series->value / 1e6);
    expose_part(out, family, "_count", series->labels, NULL, (double)count);
}

void metric_expose(struct buffer *out, const struct metric *metric)
{
    expose_family(out, &metric->family);
    for (size_t i = 0; i < ARRAY_LEN(metric->slots); i++) {
        const struct series *series = metric->slots[i];
        if (series && metric->family.type == METRIC_HISTOGRAM)
            expose_histogram(out, &metric->family, series);
        else if (series)
            expose_sample(out, &metric->family, series->labels, (double)series->value);
    }
}
