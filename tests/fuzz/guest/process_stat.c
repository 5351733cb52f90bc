/* /proc/PID/stat. A process chooses its name, and no name changes what is read of it. */
#include <inttypes.h>

#include "fuzz.h"
#include "job/census.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = take_text(&input, arena);
    struct process process;
    assert(!process_parse(7, text, &process) || process.session != 0);

    const char *named = arena_printf(
        arena, "7 (%s) S 4 5 6 0 -1 0 0 0 0 0 14 15 0 0 20 0 3 0 0 0 0 %" PRIu64 " 0\n", text,
        (uint64_t)process_mark(9));
    assert(process_parse(7, named, &process));
    assert(process.state == 'S' && process.parent == 4 && process.group == 5 &&
           process.session == 6);
    assert(process.cpu_ticks == 14 + 15 && process.threads == 3 && process.serial == 9);
}
