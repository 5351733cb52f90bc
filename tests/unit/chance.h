/* Random choices for property tests: the same in every run, unless TEST_SEED picks others. */
#pragma once

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

#define ONE_OF(...)                                                                                \
    ({                                                                                             \
        const __typeof__(FIRST_(__VA_ARGS__, 0) + 0) options_[] = { __VA_ARGS__ };                 \
        options_[below(ARRAY_LEN(options_))];                                                      \
    })
#define FIRST_(first, ...) (first)

/* A suite's `init`. Each test is a process of its own, so none depends on another's draws. */
static inline void chance_begin(void)
{
    long seed = strtol(getenv("TEST_SEED") ?: "1", NULL, 10);
    fprintf(stderr, "%s: TEST_SEED=%ld\n", criterion_current_test->name, seed);
    srand48(seed);
}

static inline uint32_t below(uint32_t bound)
{
    return (uint32_t)(drand48() * bound);
}

static inline bool one_in(uint32_t count)
{
    return below(count) == 0;
}
