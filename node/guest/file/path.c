#include "file/path.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

int place_find(struct place *place, const char *path, const char *user, struct arena *arena,
               struct error *err)
{
    *place = (struct place){ accounts_load(arena) };
    if (account_find(&place->accounts, user, &place->user, err) < 0)
        return -1;
    place->path = path_resolve(path, &place->user, arena);
    return 0;
}

char *path_resolve(const char *path, const struct account *user, struct arena *arena)
{
    bool tilde = path[0] == '~' && (path[1] == '/' || path[1] == '\0');
    char *rest = arena_printf(arena, "%s/%s", path[0] == '/' ? "" : user->home, path + tilde);
    char *clean = arena_alloc(arena, strlen(rest) + 2);
    char *end = clean;

    while (rest) {
        const char *part = strsep(&rest, "/");
        if (text_equal(part, "..")) {
            while (end > clean && *--end != '/')
                continue;
        } else if (*part && !text_equal(part, ".")) {
            *end++ = '/';
            end = stpcpy(end, part);
        }
    }
    if (end == clean)
        *end++ = '/';
    *end = '\0';
    return clean;
}

char *path_join(const char *folder, const char *name, struct arena *arena)
{
    bool needs_slash = *folder && *name && !text_ends_with(folder, "/");

    return arena_printf(arena, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

char *path_parent(const char *path, struct arena *arena)
{
    const char *slash = strrchr(path, '/');

    return arena_memdup(arena, path, slash && slash > path ? (size_t)(slash - path) : 1);
}

char *path_read_link(const char *path, struct arena *arena)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof(target));

    return arena_memdup(arena, target, (size_t)MAX(len, 0));
}

int path_give(const char *path, const struct account *owner, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct stat folder;

    if (owner->uid == 0 && owner->gid == 0)
        return 0;
    bool handed_down = stat(path_parent(path, &arena), &folder) == 0 && (folder.st_mode & S_ISGID);
    if (lchown(path, owner->uid, handed_down ? (gid_t)-1 : owner->gid) < 0)
        return path_fail(err, "set the owner of", path);
    return 0;
}

int path_make_parents(const char *path, const struct account *owner, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char *folder = arena_printf(&arena, "%s/", path_parent(path, &arena));
    struct stat status;

    if (stat(folder, &status) == 0)
        return 0;
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(folder, 0755) == 0) {
            if (path_give(folder, owner, err) < 0)
                return -1;
        } else if (errno != EEXIST) {
            return path_fail(err, "make the folder", folder);
        } else if (stat(folder, &status) < 0 || !S_ISDIR(status.st_mode)) {
            return error_set(err, ERR_INVALID, "%s is not a directory", folder);
        }
        *slash = '/';
    }
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int path_list(const char *folder, struct names *out, struct arena *arena, struct error *err)
{
    auto_buffer struct buffer items = { 0 };

    DIR *stream = opendir(folder);
    if (!stream)
        return path_fail(err, "list", folder);
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(stream)); errno = 0) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        char *name = arena_strdup(arena, entry->d_name);
        buffer_append(&items, &name, sizeof(name));
    }
    int result = errno ? path_fail(err, "list", folder) : 0;
    closedir(stream);
    if (result < 0)
        return -1;

    out->items = arena_memdup(arena, buffer_text(&items), items.len);
    out->count = items.len / sizeof(char *);
    qsort(out->items, out->count, sizeof(char *), compare_names);
    return 0;
}

static enum error_code code_of(int number)
{
    switch (number) {
    case ENOENT:
        return ERR_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY:
        return ERR_EXISTS;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return ERR_NO_SPACE;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERR_FORBIDDEN;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return ERR_LIMIT;
    case EIO:
        return ERR_INTERNAL;
    default: /* the others all come from what the path names */
        return ERR_INVALID;
    }
}

void path_format_error(struct error *err, const char *verb, const char *path)
{
    /* The path is cut, so that the reason never is. */
    error_format(err, code_of(errno), "cannot %s %.400s: %m", verb, path);
}
