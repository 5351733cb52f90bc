/* Apart from clock.c, which the client needs, because macOS has no steady condition variables. */
#include "base/clock.h"
#include "base/memory.h"

void deadline_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool deadline_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return pthread_cond_wait(cond, mutex) == 0;
    int64_t ms = MAX(deadline, 0);
    struct timespec until = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
    return pthread_cond_timedwait(cond, mutex, &until) == 0;
}
