#include "relay/samples.h"

#include "base/memory.h"

/* Most sandboxes are short-lived, so the ring grows as it fills. */
#define GROWTH 24

void samples_add(struct samples *samples, const struct sample *sample)
{
    if (samples->count == SAMPLES_KEPT) {
        samples->ring[samples->oldest] = *sample;
        samples->oldest = (samples->oldest + 1) % SAMPLES_KEPT;
        return;
    }
    if (samples->count % GROWTH == 0)
        samples->ring = xreallocarray(samples->ring, samples->count + GROWTH, sizeof *sample);
    samples->ring[samples->count++] = *sample;
}

struct sample *samples_at(const struct samples *samples, size_t index)
{
    return &samples->ring[(samples->oldest + index) % SAMPLES_KEPT];
}

void samples_clear(struct samples *samples)
{
    free(samples->ring);
    *samples = (struct samples){ 0 };
}
