#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <time.h>

#include "base/memory.h"

static int64_t read_clock_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct timespec timespec_of(int64_t ms)
{
    return (struct timespec){ .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
}

int64_t clock_unix_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_clock_ms(CLOCK_MONOTONIC);
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = timespec_of(duration_ms);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

int deadline_left_ms(int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return -1;
    int64_t left = deadline - clock_steady_ms();
    return left < 0 ? 0 : (int)MIN(left, INT_MAX);
}
