#include "runtime/microvm/jail.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "process/spawn.h"
#include "runtime/userns.h"

/* QEMU's user and group are this plus its process id. */
#define FIRST_ID (USERNS_HOST_BASE + USERNS_ID_COUNT)

static int show_file(int folder, const char *source, const char *inside)
{
    if (!source)
        return 0;
    auto_fd int tree = open_tree(folder, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 ? -1 : move_mount(tree, "", AT_FDCWD, inside + 1, MOVE_MOUNT_F_EMPTY_PATH);
}

static const char *change_root(const struct jail *jail)
{
    struct mount_attr harmless = {
        .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        .attr_clr = MOUNT_ATTR_NOEXEC,
    };

    auto_fd int folder = open(".", O_PATH | O_CLOEXEC);
    if (folder < 0 || mount(jail->root, jail->root, NULL, MS_BIND, NULL) < 0 ||
        chdir(jail->root) < 0)
        return "mount QEMU's root";
    if (show_file(folder, jail->memory, JAIL_MEMORY) < 0 ||
        show_file(folder, jail->initrd, JAIL_INITRD) < 0)
        return "mount the machine's files";
    if (mount_setattr(AT_FDCWD, ".", AT_RECURSIVE, &harmless, sizeof harmless) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return "enter QEMU's root";
    return NULL;
}

static bool write_decimal(int fd, pid_t number)
{
    char digits[16];
    size_t start = sizeof digits;

    for (; number > 0; number /= 10)
        digits[--start] = (char)('0' + number % 10);
    return write(fd, digits + start, sizeof digits - start) > 0;
}

/* Returns in the child alone, with its id as the host knows it. */
static pid_t detach(int pid_file)
{
    int ends[2];
    if (unshare(CLONE_NEWPID | CLONE_NEWIPC) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    pid_t pid = _Fork();
    if (pid > 0)
        _exit(write_decimal(pid_file, pid) && write(ends[1], &pid, sizeof pid) > 0 ? 0 : 1);
    close(ends[1]);
    return pid == 0 && read(ends[0], &pid, sizeof pid) > 0 ? pid : -1;
}

const char *jail_enter_briefly(const void *jail)
{
    return change_root(jail);
}

const char *jail_enter(const void *context)
{
    const struct jail *jail = context;
    const struct rlimit file_size = { jail->max_file_bytes, jail->max_file_bytes };

    auto_fd int pid_file = open(JAIL_PID_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (pid_file < 0)
        return "create the pid file";
    const char *failed = change_root(jail);
    if (failed)
        return failed;
    if (setrlimit(RLIMIT_FSIZE, &file_size) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0)
        return "set limits";

    pid_t pid = detach(pid_file);
    if (pid < 0)
        return "make a pid namespace";
    return spawn_become_user(FIRST_ID + (unsigned)pid) < 0 ? "give up root" : NULL;
}
