#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "boot.h"

#define NEW_ROOT BOOT_DIR "/root"
#define UPPER BOOT_DIR "/upper"
#define WORK BOOT_DIR "/work"
#define PIDS BOOT_PRIVATE_DIR "/pids"
#define PIDS_GROUP PIDS "/sandbox"

/* Each row makes `target` if `mode` is set, then mounts on it if `source` is. */
static const struct step {
    const char *target;
    mode_t mode;
    const char *source;
    const char *type;
    unsigned long flags;
    const char *data;
} steps[] = {
    { .target = WORK, .mode = 0700 },
    { .target = NEW_ROOT,
      .mode = 0755,
      .source = "overlay",
      .type = "overlay",
      .data = "lowerdir=/,upperdir=" UPPER ",workdir=" WORK },
    { .target = NEW_ROOT "/proc", .source = "/proc", .flags = MS_BIND | MS_REC },
    { .target = NEW_ROOT "/sys", .source = "/sys", .flags = MS_BIND | MS_REC },
    { .target = NEW_ROOT "/dev", .source = "/dev", .flags = MS_BIND | MS_REC },
    { .target = NEW_ROOT BOOT_DIR, .source = "tmpfs", .type = "tmpfs", .data = "mode=755" },
    { .target = NEW_ROOT BOOT_PRIVATE_DIR,
      .mode = 0700,
      .source = "tmpfs",
      .type = "tmpfs",
      .data = "mode=700" },
    { .target = NEW_ROOT BOOT_LAYER_DIR, .mode = 0700, .source = UPPER, .flags = MS_BIND },
    { .target = NEW_ROOT PIDS, .mode = 0700, .source = "cgroup", .type = "cgroup", .data = "pids" },
    { .target = NEW_ROOT PIDS_GROUP, .mode = 0700 },
};

static void restore_layer(void)
{
    if (mkdir(UPPER, 0755) < 0 || chdir(UPPER) < 0)
        err(1, "make the writable layer");
    layer_unpack(BOOT_LAYER_FD);
    close(BOOT_LAYER_FD);
}

static void mount_root(void)
{
    for (const struct step *step = steps; step < steps + sizeof steps / sizeof *steps; step++) {
        if (step->mode && mkdir(step->target, step->mode) < 0)
            err(1, "make %s", step->target);
        if (step->source &&
            mount(step->source, step->target, step->type, step->flags, step->data) < 0)
            err(1, "mount %s", step->target);
    }
    if (chdir(NEW_ROOT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        err(1, "switch to the writable root");
}

/* A copy in the sandbox's memory is saved with it, so a restore never meets a newer guest. */
static void install_guest(const char *path)
{
    static char buffer[256 * 1024];

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    if (fd < 0)
        err(1, "create %s", path);
    for (off_t offset = 0;;) {
        ssize_t length = pread(BOOT_GUEST_FD, buffer, sizeof buffer, offset);
        if (length == 0)
            break;
        if (length < 0 || write(fd, buffer, (size_t)length) != length)
            err(1, "copy %s", path);
        offset += length;
    }
    close(fd);
    close(BOOT_GUEST_FD);
    if (mount(NULL, BOOT_DIR, NULL, MS_REMOUNT | MS_RDONLY, NULL) < 0)
        err(1, "protect " BOOT_DIR);
}

static void poke(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        err(1, "write %s", path);
    close(fd);
}

/* The guest kills a fork bomb, but would never get a turn beside one that could grow for ever. */
static void limit_tasks(const char *max_tasks)
{
    poke(PIDS_GROUP "/pids.max", max_tasks);
    poke(PIDS_GROUP "/cgroup.procs", "0");
}

void root_enter(const char *max_tasks, char **guest_argv)
{
    restore_layer();
    mount_root();
    limit_tasks(max_tasks);
    install_guest(guest_argv[0]);
    execv(guest_argv[0], guest_argv);
    err(1, "run %s", guest_argv[0]);
}
