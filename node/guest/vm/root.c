#include "vm/root.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "wire/boot.h"

#define IMAGE "/image"
#define LIBRARIES IMAGE "/usr/lib/x86_64-linux-gnu/"
#define DISK "/disk"
#define ROOT "/sandbox"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/* Each row makes the folder `target`, then mounts on it if `source` is set. */
struct step {
    const char *target;
    const char *source;
    const char *type;
    unsigned long flags;
    const char *options;
};

static const struct step kernel_steps[] = {
    { "/proc", "proc", "proc", INERT },
    { "/sys", "sysfs", "sysfs", INERT },
    { "/sys/fs/cgroup", "cgroup2", "cgroup2", INERT },
    { "/dev", "devtmpfs", "devtmpfs", MS_NOSUID },
    { "/dev/pts", "devpts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666" },
    { "/dev/shm", "shm", "tmpfs", MS_NOSUID | MS_NODEV },
    { "/dev/mqueue", "mqueue", "mqueue", INERT },
    { BOOT_GUEST_FOLDER, BOOT_GUEST_FOLDER, NULL, MS_BIND },
    { BOOT_GUEST_FOLDER, "none", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY },
    { 0 },
};

static const struct step image_steps[] = {
    { IMAGE, "/dev/vda", "erofs", MS_RDONLY },
    { 0 },
};

/* The disk is a sparse file: its inode tables need no zeroing, and freed blocks become holes. */
static const struct step sandbox_steps[] = {
    { DISK, "/dev/vdb", "ext4", MS_NOATIME, "noinit_itable,no_prefetch_block_bitmaps,discard" },
    { DISK "/upper" },
    { DISK "/work" },
    { ROOT, "overlay", "overlay", MS_NOATIME,
      "lowerdir=" IMAGE ",upperdir=" DISK "/upper,workdir=" DISK "/work,redirect_dir=on" },
    { ROOT "/proc", "/proc", NULL, MS_MOVE },
    { ROOT "/sys", "/sys", NULL, MS_MOVE },
    { ROOT "/dev", "/dev", NULL, MS_MOVE },
    { ROOT BOOT_GUEST_FOLDER, BOOT_GUEST_FOLDER, NULL, MS_MOVE },
    { 0 },
};

static const struct link {
    const char *path, *target;
} links[] = {
    { "/dev/fd", "/proc/self/fd" },
    { "/dev/stdin", "/proc/self/fd/0" },
    { "/dev/stdout", "/proc/self/fd/1" },
    { "/dev/stderr", "/proc/self/fd/2" },
};

static const char *const common_files[] = {
    IMAGE "/etc/ld.so.cache",
    IMAGE "/usr/bin/bash",
    IMAGE "/usr/bin/dash",
    IMAGE "/usr/bin/python3",
    LIBRARIES "ld-linux-x86-64.so.2",
    LIBRARIES "libc.so.6",
    LIBRARIES "libm.so.6",
    LIBRARIES "libtinfo.so.6",
    LIBRARIES "libz.so.1",
    LIBRARIES "libexpat.so.1",
};

static int take_steps(const struct step *step, struct error *err)
{
    for (; step->target; step++) {
        if (mkdir(step->target, 0755) < 0 && errno != EEXIST)
            return error_system(err, "make %s", step->target);
        if (step->source &&
            mount(step->source, step->target, step->type, step->flags, step->options) < 0)
            return error_system(err, "mount %s on %s", step->source, step->target);
    }
    return 0;
}

int root_mount_kernel(struct error *err)
{
    if (take_steps(kernel_steps, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        if (symlink(links[i].target, links[i].path) < 0)
            return error_system(err, "link %s", links[i].path);
    }
    return 0;
}

/* Only saves time later, so a failure does not matter. */
static void read_into_cache(const char *path)
{
    struct stat file;
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0)
        return;

    void *pages = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (pages != MAP_FAILED)
        munmap(pages, (size_t)file.st_size);
}

int root_mount_image(struct error *err)
{
    if (take_steps(image_steps, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(common_files); i++)
        read_into_cache(common_files[i]);
    return 0;
}

int root_enter(struct error *err)
{
    if (take_steps(sandbox_steps, err) < 0)
        return -1;
    /* An initramfs cannot be pivoted away, only covered. */
    if (chdir(ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        chdir("/") < 0)
        return error_system(err, "switch to the sandbox's root");
    return 0;
}
