#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "step.h"

/* Runtimes mount on these before anything can be written, so they must be plain folders. */
static const char *const mount_points[] = { "/proc", "/sys", "/dev", "/.paddock" };
static const char *const folders[] = { "/etc/profile.d", "/etc/sudoers.d", "/usr/local/bin",
                                       "/root", "/run" };

static const struct {
    const char *path, *line;
    mode_t mode;
} files[] = {
    { "/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost", 0644 },
    { "/etc/hostname", "sandbox", 0644 },
    { "/etc/sudoers.d/user", "user ALL=(ALL:ALL) NOPASSWD: ALL", 0440 },
    { "/etc/profile.d/00-paddock.sh", "PATH=${paddock_path:-$PATH}; unset paddock_path", 0644 },
};

static int make_folders(struct error *err)
{
    const struct owner root = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(mount_points); i++) {
        if (file_remove_tree(mount_points[i], err) < 0 ||
            folder_make_for(mount_points[i], &root, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        if (folder_make_for(folders[i], &root, err) < 0)
            return -1;
    }
    if (folder_make_for("/tmp", &root, err) < 0)
        return -1;
    if (chmod("/tmp", 01777) < 0 || chmod("/", 0755) < 0)
        return error_system(err, "cannot open / and /tmp to users");
    return 0;
}

/*
 * Clients run every command in a login shell, and most profiles begin by setting PATH, which would
 * undo the image's ENV. So it is noted first, and put back by the first script in profile.d.
 */
static int keep_path_through_profile(struct error *err)
{
    auto_buffer struct buffer profile = { 0 };
    buffer_puts(&profile, "paddock_path=$PATH\n");
    if (file_read(AT_FDCWD, "/etc/profile", MIB, &profile, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return file_publish("/etc/profile", profile.data, 0644, err);
}

int image_prepare(const char *root, struct error *err)
{
    if (root_enter(root, err) < 0 || make_folders(err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        if (file_remove_tree(files[i].path, err) < 0 ||
            file_add_line(files[i].path, files[i].line, files[i].mode, err) < 0)
            return -1;
    }
    if (keep_path_through_profile(err) < 0 || user_ensure("root", err) < 0)
        return -1;
    return user_ensure("user", err);
}
