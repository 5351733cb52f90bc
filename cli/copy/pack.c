#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "copy/tar.h"
#include "copy/tree.h"
#include "output.h"

void tree_leave_out(struct tree *tree, const char *path, const char *reason)
{
    output_notice("left out %s: %s", path, reason);
    tree->left_out++;
}

static int pack_entry(struct tree *tree, int folder, const char *name, const char *path,
                      struct error *err);

/* Takes `fd`. */
static int pack_contents(struct tree *tree, int fd, const char *path, struct error *err)
{
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        fd_release(&fd);
        return error_system(err, "list %s", path);
    }
    int result = 0;
    for (const struct dirent *child; result == 0 && (errno = 0, child = readdir(folder));) {
        if (text_equal(child->d_name, ".") || text_equal(child->d_name, ".."))
            continue;
        auto_free char *child_path = xasprintf("%s/%s", path, child->d_name);
        result = pack_entry(tree, fd, child->d_name, child_path, err);
    }
    if (result == 0 && errno != 0)
        result = error_system(err, "list %s", path);
    closedir(folder);
    return result;
}

static int pack_entry(struct tree *tree, int folder, const char *name, const char *path,
                      struct error *err)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_system(err, "read %s", path);
    struct tar_entry entry = {
        .path = path, .mode = status.st_mode, .size = status.st_size, .modified_s = status.st_mtime
    };
    char target[PATH_MAX] = "";
    auto_fd int fd = -1;

    if (S_ISLNK(status.st_mode)) {
        entry.type = TAR_SYMLINK;
        entry.target = target;
        if (readlinkat(folder, name, target, sizeof target - 1) < 0)
            return error_system(err, "read %s", path);
    } else if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
        entry.type = S_ISDIR(status.st_mode) ? TAR_FOLDER : TAR_FILE;
        if ((fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0)
            return error_system(err, "read %s", path);
    } else {
        tree_leave_out(tree, path, NOT_ORDINARY);
        return 0;
    }
    if (tar_write(tree->stream, &entry, fd, err) < 0)
        return -1;
    tree->entries++;
    return entry.type == TAR_FOLDER ? pack_contents(tree, fd_take(&fd), path, err) : 0;
}

int tree_pack(struct tree *tree, struct error *err)
{
    int top = open(tree->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_system(err, "enter %s", tree->folder);
    return pack_contents(tree, top, ".", err) < 0 ? -1 : tar_write_end(tree->stream, err);
}
