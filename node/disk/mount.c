#include "disk/mount.h"

#include <errno.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"

#define LOOP_CONTROL "/dev/loop-control"
#define LOOP_ATTEMPTS 256
#define EXT4_IOC_CHECKPOINT _IOW('f', 43, uint32_t) /* in no header before Linux 6.5 */

struct loop {
    int fd; /* holds the device until a mount does */
    char path[32];
};

#define auto_loop __attribute__((cleanup(loop_release)))

static void loop_release(struct loop *loop)
{
    fd_release(&loop->fd);
}

static int loop_attach(const char *image, bool writable, struct loop *loop, struct error *err)
{
    int access_mode = (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC;
    auto_fd int file = open(image, access_mode);
    auto_fd int control = file < 0 ? -1 : open(LOOP_CONTROL, O_RDWR | O_CLOEXEC);
    if (control < 0)
        return error_system(err, "open %s", file < 0 ? image : LOOP_CONTROL);

    /* Direct I/O, where it is possible, keeps the host from caching each block twice. */
    struct loop_config config = {
        .fd = (uint32_t)file,
        .block_size = 4096,
        .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO,
    };
    for (int attempt = 0; attempt < LOOP_ATTEMPTS; attempt++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);
        if (number < 0)
            break;
        snprintf(loop->path, sizeof loop->path, "/dev/loop%d", number);
        loop->fd = open(loop->path, access_mode);
        if (loop->fd >= 0 && ioctl(loop->fd, LOOP_CONFIGURE, &config) == 0)
            return 0;
        loop_release(loop);
        if (errno != EBUSY && errno != ENXIO) /* else another took it, or is letting it go */
            break;
    }
    return error_system(err, "attach a loop device to %s", image);
}

static bool is_mounted(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int mount_shifted_erofs(const char *image, int userns, const char *target, struct error *err)
{
    auto_loop struct loop loop = { .fd = -1 };
    if (folder_make(target, 0700, err) < 0 || loop_attach(image, false, &loop, err) < 0)
        return -1;

    auto_fd int context = fsopen("erofs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", loop.path, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return error_system(err, "read the file system in %s", image);

    struct mount_attr shift = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)userns };
    auto_fd int tree = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID);
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &shift, sizeof shift) < 0)
        return error_system(err, "shift the owners of %s, which takes Linux 5.19", image);
    if (move_mount(tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_system(err, "mount %s", image);
    return 0;
}

char *mount_root(const char *node_dir, const char *template_id, const char *image, int userns,
                 struct error *err)
{
    static pthread_mutex_t mounting = PTHREAD_MUTEX_INITIALIZER;
    auto_free char *target = xasprintf("%s/roots/%s", node_dir, template_id);

    pthread_mutex_lock(&mounting);
    int result = is_mounted(target) ? 0 : mount_shifted_erofs(image, userns, target, err);
    pthread_mutex_unlock(&mounting);
    return result < 0 ? NULL : TAKE(target);
}

int mount_forget_root(const char *node_dir, const char *template_id, struct error *err)
{
    auto_free char *target = xasprintf("%s/roots/%s", node_dir, template_id);
    return mount_remove(target, err);
}

int mount_purge_roots(const char *node_dir, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *folder = arena_printf(&arena, "%s/roots", node_dir);
    char **names = folder_names(&arena, folder, err);
    if (!names)
        return -1;

    for (; *names; names++) {
        if (mount_remove(arena_printf(&arena, "%s/%s", folder, *names), err) < 0)
            return -1;
    }
    return 0;
}

int mount_ext4(const char *image, const char *target, struct error *err)
{
    auto_loop struct loop loop = { .fd = -1 };
    if (folder_make(target, 0700, err) < 0 || loop_attach(image, true, &loop, err) < 0)
        return -1;

    /* `discard` gives the room of deleted files back to the host. */
    if (mount(loop.path, target, "ext4", MS_NODEV | MS_NOSUID, "discard,noinit_itable") < 0)
        return error_system(err, "mount the sandbox's disk");
    return 0;
}

int mount_ext4_privately(const char *image, struct private_disk *out, struct error *err)
{
    auto_loop struct loop loop = { .fd = -1 };
    if (loop_attach(image, true, &loop, err) < 0)
        return -1;

    /* Without barriers, since nothing on it is wanted after a crash. */
    auto_fd int context = fsopen("ext4", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", loop.path, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "noinit_itable", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "nobarrier", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return error_system(err, "read the file system in %s", image);
    out->root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID);
    if (out->root < 0)
        return error_system(err, "mount %s", image);
    text_copy(out->device, sizeof out->device, loop.path);
    return 0;
}

int mount_overlay(const char *lower, const char *upper, const char *work, const char *target,
                  struct error *err)
{
    if (folder_make(target, 0700, err) < 0)
        return -1;

    /* By descriptor, since a path may hold commas and colons, and shows in the sandbox. */
    auto_fd int lower_fd = open(lower, O_PATH | O_CLOEXEC);
    auto_fd int upper_fd = open(upper, O_PATH | O_CLOEXEC);
    auto_fd int work_fd = open(work, O_PATH | O_CLOEXEC);
    if (lower_fd < 0 || upper_fd < 0 || work_fd < 0)
        return error_system(err, "open the layers of the sandbox's root");

    /* With an index the layers would be tied to this mount of the template. */
    auto_free char *options = xasprintf(
        "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,"
        "workdir=/proc/self/fd/%d,index=off,metacopy=off",
        lower_fd, upper_fd, work_fd);
    if (mount("overlay", target, "overlay", MS_NODEV, options) < 0)
        return error_system(err, "mount the sandbox's root");
    return 0;
}

int mount_settle_ext4(const char *target, struct error *err)
{
    /* Emptying the journal too leaves the kernel nothing to write behind a copy's back. */
    uint32_t flags = 0;
    auto_fd int root = open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || syncfs(root) < 0 || ioctl(root, EXT4_IOC_CHECKPOINT, &flags) < 0)
        return error_system(err, "flush the sandbox's disk");
    return 0;
}

int mount_remove(const char *target, struct error *err)
{
    if (umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL && errno != ENOENT)
        return error_system(err, "unmount %s", target);
    /* This also ends the copies of the mount that other mount namespaces took. */
    if (rmdir(target) < 0 && errno != ENOENT)
        return error_system(err, "remove %s", target);
    return 0;
}

int mount_check_kernel(struct error *err)
{
    static const char *const types[] = { "erofs", "ext4", "overlay" };

    if (access(LOOP_CONTROL, F_OK) < 0)
        return error_set(err, ERR_UNSUPPORTED, "there is no " LOOP_CONTROL);
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        auto_fd int context = fsopen(types[i], FSOPEN_CLOEXEC);
        if (context < 0)
            return error_set(err, ERR_UNSUPPORTED, "cannot use the file system %s: %m", types[i]);
    }
    return 0;
}
