/* A cursor reads back as it is written, and a repo's URL never leads out of the workspace. */
#include <inttypes.h>

#include "fuzz.h"
#include "mcp/fleet/clone.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = take_text(&input, arena);
    uint64_t offsets[2], again[2];
    struct error err = { 0 };
    if (succeeds(job_cursor_parse(text, offsets, &err), &err)) {
        const char *written = arena_printf(arena, "%" PRIu64 ":%" PRIu64, offsets[0], offsets[1]);
        assert(job_cursor_parse(written, again, &err) == 0);
        assert(again[0] == offsets[0] && again[1] == offsets[1]);
    }

    const char *folder = clone_folder(arena, text);
    if (!folder)
        return;
    const char *name = text_after(folder, WORKSPACE "/");
    assert(name && *name && strstr(text, name) && !strchr(name, '/'));
    assert(!text_equal(name, ".") && !text_equal(name, ".."));
}
