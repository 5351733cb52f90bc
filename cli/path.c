#include "path.h"

#include <unistd.h>

#include "base/text.h"

int path_absolute(struct arena *arena, const char *path, const char **out, struct error *err)
{
    auto_free char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    if (*path != '/' && !here)
        return error_system(err, "find the working folder");
    *out = here ? arena_printf(arena, "%s/%s", here, path) : path;
    return 0;
}

const char *path_below(const char *path, const char *top)
{
    if (text_equal(path, top))
        return "";
    const char *rest = text_equal(top, "/") ? path : text_after(path, top);
    return rest && *rest == '/' ? rest : NULL;
}

const char *path_tidy(const char *path, struct arena *arena)
{
    char *tidy = arena_alloc(arena, strlen(path) + 1), *end = tidy;
    for (char *rest = arena_strdup(arena, path), *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..")) {
            if (end == tidy)
                return NULL;
            end = strrchr(tidy, '/') ?: tidy;
            *end = '\0';
        } else if (*part && !text_equal(part, ".")) {
            end = stpcpy(end == tidy ? end : stpcpy(end, "/"), part);
        }
    }
    return tidy;
}
