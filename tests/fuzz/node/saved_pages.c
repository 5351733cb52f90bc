/* A microVM's changed pages, as they may come from an object store: none lands outside its memory.
 */
#include <unistd.h>

#include "base/fd.h"
#include "fuzz.h"
#include "runtime/microvm/pages.h"

#define ADDRESS (4 * KIB)

void fuzz(struct bytes input, struct arena *arena)
{
    auto_fd int file = file_of(input), process = file_of((struct bytes){ "", 0 });
    const struct pages pages = { -1, process, ADDRESS, 2 * MIB, { NO_DEADLINE, -1 } };
    struct error err = { 0 };
    if (succeeds(pages_restore(&pages, arena_printf(arena, "/proc/self/fd/%d", file), &err), &err))
        assert(input.len >= 16); /* the empty run at the end */

    assert(lseek(process, 0, SEEK_END) <= (off_t)(ADDRESS + pages.size));
    char below[ADDRESS] = "";
    if (pread(process, below, sizeof below, 0) < 0)
        abort();
    assert(!below[0] && memcmp(below, below + 1, sizeof below - 1) == 0);
}
