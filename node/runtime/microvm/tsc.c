#include "runtime/microvm/tsc.h"

#include <time.h>

#include "base/clock.h"

#define SAMPLE_MS 20

#ifdef __x86_64__
struct instant {
    uint64_t ticks;
    uint64_t ns;
};

/* Of several readings, the one that was interrupted least. */
static struct instant read_instant(void)
{
    struct instant best = { 0 };
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < 16; i++) {
        struct timespec now;
        uint64_t before = __builtin_ia32_rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t spent = __builtin_ia32_rdtsc() - before;
        if (spent < least) {
            least = spent;
            best = (struct instant){ before + spent / 2, now.tv_sec * 1000000000 + now.tv_nsec };
        }
    }
    return best;
}

uint64_t tsc_measure_khz(void)
{
    struct instant start = read_instant();
    clock_sleep_ms(SAMPLE_MS);
    struct instant end = read_instant();
    return (end.ticks - start.ticks) * 1000000 / (end.ns - start.ns);
}
#else
uint64_t tsc_measure_khz(void)
{
    return 0;
}
#endif
