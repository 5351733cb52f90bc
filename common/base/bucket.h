/* A token bucket. Thread-safe; zeroed, it is full. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct bucket {
    _Atomic int64_t full_at_us;
};

struct rate {
    int64_t per_second, burst;
};

/* Takes `cost` tokens, or none and returns false. `now_ms` is a reading of a steady clock. */
bool bucket_take(struct bucket *bucket, struct rate rate, int64_t cost, int64_t now_ms);
/* Puts back tokens that were taken and not needed. */
void bucket_return(struct bucket *bucket, struct rate rate, int64_t tokens);
