#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "step.h"

int folder_make_for(const char *path, const struct owner *owner, struct error *err)
{
    for (size_t len = 0; path[len];) {
        len += strspn(path + len, "/");
        len += strcspn(path + len, "/");
        auto_free char *part = xmemdup(path, len);
        struct stat existing;
        if (stat(part, &existing) == 0 && S_ISDIR(existing.st_mode))
            continue;
        if (mkdir(part, 0755) < 0 || chown(part, owner->uid, owner->gid) < 0)
            return error_system(err, "cannot make the folder %s", part);
    }
    return 0;
}

int file_add_line(const char *path, const char *line, mode_t mode, struct error *err)
{
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, mode);
    if (fd < 0)
        return error_system(err, "cannot write %s", path);

    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    if (size > 0 && pread(fd, &last, 1, size - 1) < 0)
        return error_system(err, "cannot read %s", path);
    auto_free char *text = xasprintf("%s%s\n", last == '\n' ? "" : "\n", line);
    return fd_write_all(fd, text, strlen(text), NO_DEADLINE, err);
}

int root_enter(const char *path, struct error *err)
{
    if (chroot(path) < 0 || chdir("/") < 0)
        return error_system(err, "cannot enter %s", path);
    return 0;
}
