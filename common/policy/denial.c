#include "policy/denial.h"

static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

enum denial_verdict denial_judge(struct denial_filter *filter, const char *message, int64_t now_ms)
{
    if (now_ms >= filter->period_end_ms) {
        filter->period_end_ms = now_ms + INT64_C(60000) * DENIAL_PERIOD_MINUTES;
        filter->count = 0;
    }
    if (filter->count > DENIALS_PER_PERIOD)
        return DENIAL_SKIP;

    uint64_t hash = hash_of(message);
    for (size_t i = 0; i < filter->count; i++)
        if (filter->seen[i] == hash)
            return DENIAL_SKIP;
    if (filter->count++ == DENIALS_PER_PERIOD)
        return DENIAL_OVERFLOW;
    filter->seen[filter->count - 1] = hash;
    return DENIAL_REPORT;
}
