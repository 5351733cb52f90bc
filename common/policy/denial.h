/* Which of one sandbox's denials are worth a line in its log. Pure; the caller locks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DENIAL_PERIOD_MINUTES 10
#define DENIALS_PER_PERIOD 50

/* Zeroed, it has seen nothing. */
struct denial_filter {
    int64_t period_end_ms;
    size_t count;
    uint64_t seen[DENIALS_PER_PERIOD];
};

enum denial_verdict {
    DENIAL_SKIP,
    DENIAL_REPORT,
    DENIAL_OVERFLOW, /* the first one too many: say that the rest go unlisted */
};

/* `now_ms` is a reading of a steady clock. */
enum denial_verdict denial_judge(struct denial_filter *filter, const char *message, int64_t now_ms);
