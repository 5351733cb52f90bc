/* A home and a path. The result is absolute, has no part to resolve, and stays as it is. */
#include "file/path.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const struct account user = { .home = take_line(&input, arena) };
    const char *path = path_resolve(take_text(&input, arena), &user, arena);

    const char *child = path_join(path, "x", arena);
    assert(*path == '/' && !strstr(child, "//") && !strstr(child, "/./") && !strstr(child, "/../"));
    assert(text_equal(path_resolve(path, &user, arena), path));
    assert(text_equal(path_parent(child, arena), path));
    assert(text_equal(path_resolve(path_join(path, "..", arena), &user, arena),
                      path_parent(path, arena)));
}
