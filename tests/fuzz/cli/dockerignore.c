/* A path, then rules. A tidy path never climbs, and what a folder's rule covers stays covered. */
#include "dockerfile/ignore.h"
#include "fuzz.h"
#include "path.h"

#define MAX_PATH_LEN 256

void fuzz(struct bytes input, struct arena *arena)
{
    const char *path = path_tidy(take_line(&input, arena), arena);
    struct ignore_rules rules = ignore_parse(take_text(&input, arena), arena);
    if (text_is_empty(path) || strlen(path) > MAX_PATH_LEN)
        return;
    const char *enclosed = arena_printf(arena, "/%s/", path);
    assert(!strstr(enclosed, "/../") && !strstr(enclosed, "/./") && !strstr(enclosed, "//"));
    assert(text_equal(path_tidy(path, arena), path));

    if (ignore_covers(&rules, path) && !rules.has_exceptions)
        assert(ignore_covers(&rules, arena_printf(arena, "%s/below", path)));
}
