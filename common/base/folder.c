#include "base/folder.h"

#include <dirent.h>
#include <errno.h>

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

char **folder_names(struct arena *arena, const char *path, struct error *err)
{
    auto_free struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0 && errno != ENOENT) {
        error_format_system(err, "list %s", path);
        return NULL;
    }

    char **names = ARENA_NEW(arena, char *, (size_t)MAX(count, 0) + 1);
    for (int i = 0; i < count; i++) {
        names[i] = arena_strdup(arena, entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}
