#include "base/file.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

int file_read(int dir, const char *path, size_t max_len, struct buffer *out, struct error *err)
{
    auto_fd int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %m", path);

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

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int file_remove_tree(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return error_system(err, "remove %s", path);
    return 0;
}
