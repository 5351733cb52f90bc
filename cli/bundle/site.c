#include "bundle/site.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

/* Even an empty file or folder takes room. */
#define ENTRY_COST 1024

int site_spend(struct site *site, int64_t len, struct error *err)
{
    if (len > site->room)
        return error_set(err, ERR_TOO_LARGE, "it unpacks to more than --max-size allows");
    site->room -= len;
    return 0;
}

/* Which names are the same is the file system's to say: some overlook whole characters. */
static int admit(struct site *site, int dir, const char *name, struct error *err)
{
    struct stat git, made;
    if (fstatat(dir, ".git", &git, AT_SYMLINK_NOFOLLOW) == 0 &&
        fstatat(dir, name, &made, AT_SYMLINK_NOFOLLOW) == 0 && git.st_ino == made.st_ino)
        return error_set(err, ERR_BAD_REPLY, "here the name '%s' is the same as .git", name);
    return site_spend(site, ENTRY_COST, err);
}

static int walk(struct site *site, const char *path, size_t len, struct error *err)
{
    auto_free char *copy = xmemdup(path, len);
    auto_fd int dir = fcntl(site->top, F_DUPFD_CLOEXEC, 0);
    char *rest = copy;
    for (const char *name; dir >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name)
            continue;
        if (mkdirat(dir, name, 0777) == 0) {
            if (admit(site, dir, name, err) < 0)
                return -1;
        } else if (errno != EEXIST) {
            return error_system(err, "make the folder of %s", path);
        }
        auto_fd int outer = dir;
        dir = openat(outer, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (dir < 0 && (errno == ELOOP || errno == ENOTDIR))
            return error_set(err, ERR_BAD_REPLY, "%s leads through the link or file '%s'", path,
                             name);
    }
    return dir < 0 ? error_system(err, "open the folder of %s", path) : fd_take(&dir);
}

int site_open_folder(struct site *site, const char *path, struct error *err)
{
    return walk(site, path, strlen(path), err);
}

int site_open_parent(struct site *site, const char *path, const char **name, struct error *err)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    return walk(site, path, (size_t)(*name - path), err);
}

int site_create(struct site *site, const char *path, mode_t mode, struct error *err)
{
    const char *name;
    auto_fd int dir = site_open_parent(site, path, &name, err);
    if (dir < 0)
        return -1;
    auto_fd int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return SITE_EXISTS;
    if (fd < 0 || fchmod(fd, mode) < 0)
        return error_system(err, "create %s", path);
    return admit(site, dir, name, err) < 0 ? -1 : fd_take(&fd);
}

int site_write(struct site *site, const char *path, const char *text, struct error *err)
{
    size_t len = strlen(text);
    int made = site_create(site, path, 0644, err);
    if (made < 0)
        return made == SITE_EXISTS ? 0 : -1;
    auto_fd int fd = made;
    if (site_spend(site, (int64_t)len, err) < 0)
        return -1;
    return fd_write_all(fd, text, len, NO_DEADLINE, err);
}

int site_link(struct site *site, const char *path, const char *target, struct error *err)
{
    const char *name;
    auto_fd int dir = site_open_parent(site, path, &name, err);
    if (dir < 0)
        return -1;
    if (symlinkat(target, dir, name) < 0)
        return errno == EEXIST ? 0 : error_system(err, "create %s", path);
    return admit(site, dir, name, err);
}
