#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

/* As deep as a path can reach. Each level takes a descriptor and some stack. */
#define MAX_DEPTH (PATH_MAX / 2)

int file_read(int dir, const char *path, size_t max_len, struct buffer *out, struct error *err)
{
    auto_fd int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %s", path,
                         strerror(errno));

    for (size_t total = 0; total <= max_len;) {
        size_t room = MAX(4 * KIB, total);
        ssize_t got = fd_read_some(fd, buffer_reserve(out, room), room, NO_DEADLINE, err);
        if (got <= 0)
            return got < 0 ? error_wrap(err, "%s", path) : 0;
        buffer_commit(out, got);
        total += got;
    }
    return error_set(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", path, max_len);
}

int file_poke(int dir, const char *path, const char *text, struct error *err)
{
    auto_fd int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return error_system(err, "write '%s' to %s", text, path);
    return 0;
}

static int write_synced(int dir, const char *path, const void *data, size_t len, mode_t mode,
                        struct error *err)
{
    auto_fd int fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || fchmod(fd, mode) < 0)
        return error_system(err, "create %s", path);
    if (fd_write_all(fd, data, len, NO_DEADLINE, err) < 0)
        return error_wrap(err, "%s", path);
    return fsync(fd) < 0 ? error_system(err, "sync %s", path) : 0;
}

int file_replace(int dir, const char *path, const void *data, size_t len, mode_t mode,
                 struct error *err)
{
    auto_free char *draft = xasprintf("%s.new", path);
    unlinkat(dir, draft, 0);

    int result = write_synced(dir, draft, data, len, mode, err);
    if (result == 0 && renameat(dir, draft, dir, path) < 0)
        result = error_system(err, "replace %s", path);
    if (result < 0) {
        unlinkat(dir, draft, 0);
        return -1;
    }
    return file_sync(dir, dirname(draft), err);
}

int file_publish(const char *path, const char *text, mode_t mode, struct error *err)
{
    auto_free char *draft = xasprintf("%s.new", path);
    auto_fd int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    if (fd < 0 || dprintf(fd, "%s", text) < 0 || rename(draft, path) < 0)
        return error_system(err, "write %s", path);
    return 0;
}

int folder_make(const char *path, mode_t mode, struct error *err)
{
    auto_free char *partial = xasprintf("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, slash[1] ? 0755 : mode) < 0 && errno != EEXIST)
            return error_system(err, "make folder %s", partial);
        *slash = '/';
    }
    return 0;
}

int file_sync(int dir, const char *path, struct error *err)
{
    auto_fd int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_system(err, "sync %s", path) : 0;
}

static int remove_at(int dir, const char *name, int depth);

static int remove_contents(int parent, const char *name, int depth)
{
    auto_fd int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return errno == ENOENT ? 0 : -1;

    int dir = fd_take(&fd), result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            result = remove_at(dir, entry->d_name, depth + 1);
    }
    int failure = errno;
    closedir(folder);
    errno = failure;
    return result;
}

/* By descriptor, so that whoever owns a folder in the tree cannot swap it for a link meanwhile. */
static int remove_at(int dir, const char *name, int depth)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT || errno == ENOTDIR)
        return 0;
    if (errno != EISDIR && errno != EPERM) /* which is what macOS says of a folder */
        return -1;

    /* A mount point says EBUSY here. Device numbers would not tell one: a bind mount shares its
     * parent's, and the files of an overlay do not. */
    if (unlinkat(dir, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return -1;

    errno = ENAMETOOLONG;
    if (depth == MAX_DEPTH || remove_contents(dir, name, depth) < 0)
        return -1;
    return unlinkat(dir, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -1 : 0;
}

int file_remove_tree(const char *path, struct error *err)
{
    return remove_at(AT_FDCWD, path, 0) < 0 ? error_system(err, "remove %s", path) : 0;
}
