#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>

static volatile int contested;
static atomic_bool is_written; /* relaxed, so it orders the two writes in time but not in memory */

static void *race_plant(void *result)
{
    contested = 1;
    atomic_store_explicit(&is_written, 1, memory_order_relaxed);
    return result;
}

__attribute__((constructor)) static void race_on_load(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, race_plant, NULL);
    while (!atomic_load_explicit(&is_written, memory_order_relaxed))
        sched_yield();
    contested = 2;
    pthread_join(thread, NULL);
}
