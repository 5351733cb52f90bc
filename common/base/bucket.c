#include "base/bucket.h"

#include "base/memory.h"

static int64_t refill_us(struct rate rate, int64_t tokens)
{
    return tokens * 1000000 / rate.per_second;
}

bool bucket_take(struct bucket *bucket, struct rate rate, int64_t cost, int64_t now_ms)
{
    int64_t now_us = now_ms * 1000, before = bucket->full_at_us, after;
    do {
        after = MAX(before, now_us) + refill_us(rate, cost);
        if (after - now_us > refill_us(rate, rate.burst))
            return false;
    } while (!atomic_compare_exchange_weak(&bucket->full_at_us, &before, after));
    return true;
}

void bucket_return(struct bucket *bucket, struct rate rate, int64_t tokens)
{
    bucket->full_at_us -= refill_us(rate, tokens);
}
