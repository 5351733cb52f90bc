#include "vm/boot.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "control.h"
#include "vm/link.h"
#include "vm/root.h"

#define NODE_PORT "/dev/ttyS1"

enum {
    OPEN_FILES = 1048576
};

static const struct tunable {
    const char *path, *value;
} tunables[] = {
    { "/proc/sys/net/ipv4/ping_group_range", "0 2147483647" },
    /* The link carries no IPv6, and looking for a router would wake an idle machine. */
    { "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1" },
    /* Each watch takes one of root's, and the default is 128. */
    { "/proc/sys/fs/inotify/max_user_instances", "1024" },
    /* Moving pages about would only add to those that a pause must save. */
    { "/proc/sys/vm/compaction_proactiveness", "0" },
    { "/proc/sys/vm/watermark_boost_factor", "0" },
    /* A hog that outruns the monitor is killed before it pushes all code out of memory. */
    { "/sys/kernel/mm/lru_gen/min_ttl_ms", "1000" },
};

static int load_modules(struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, BOOT_MODULES_FOLDER, err);
    if (!names)
        return -1;

    for (; *names; names++) {
        const char *path = arena_printf(&arena, BOOT_MODULES_FOLDER "/%s", *names);
        auto_fd int module = open(path, O_RDONLY | O_CLOEXEC);
        if (module < 0 || syscall(SYS_finit_module, module, "", 0) < 0 || unlink(path) < 0)
            return error_system(err, "load %s", path);
    }
    return 0;
}

static int tune_kernel(struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(tunables); i++) {
        if (file_poke(AT_FDCWD, tunables[i].path, tunables[i].value, err) < 0)
            return -1;
    }
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, OPEN_FILES }) < 0)
        return error_system(err, "raise the limit on open files");
    /* Nobody reads the console of a live machine, so it may fill up. */
    return fd_set_nonblocking(STDERR_FILENO, true, err);
}

static int open_node_port(int *out, struct error *err)
{
    struct termios mode;
    auto_fd int port = open(NODE_PORT, O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (port < 0 || tcgetattr(port, &mode) < 0)
        return error_system(err, "open " NODE_PORT);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = sizeof(struct boot_order);
    if (cfsetspeed(&mode, B115200) < 0 || tcsetattr(port, TCSANOW, &mode) < 0)
        return error_system(err, "set up " NODE_PORT);
    *out = fd_take(&port);
    return 0;
}

static int say(int port, char word, struct error *err)
{
    return fd_write_all(port, &word, 1, NO_DEADLINE, err);
}

/* All that is done here costs a sandbox nothing. */
static int prepare_template(char **network, struct error *err)
{
    if (root_mount_kernel(err) < 0 || load_modules(err) < 0 || tune_kernel(err) < 0 ||
        link_configure(network[0], network[1], network[2], err) < 0)
        return -1;
    return root_mount_image(err);
}

/* The clock comes first, for the times on the disk, and so does the seed, for the keys that the
 * kernel draws when it first needs them. */
static int become_sandbox(struct boot_order *order, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    ProtobufCBinaryData entropy = { sizeof order->entropy, order->entropy };

    if (control_set_clock(order->time_ns, err) < 0 || control_reseed(&arena, entropy, err) < 0)
        return -1;
    return root_enter(err);
}

int vm_boot(int argc, char **argv, struct boot_order *order, struct error *err)
{
    if (getpid() != 1 || argc != 3)
        return error_set(err, ERR_INVALID, "only a virtual machine's kernel runs " BOOT_VERB);

    /* It stays open, as closing a serial port takes a while. */
    int port = -1;
    if (prepare_template(argv, err) < 0 || open_node_port(&port, err) < 0 ||
        say(port, BOOT_WAITING, err) < 0 ||
        fd_read_all(port, order, sizeof *order, NO_DEADLINE, err) < 0 ||
        become_sandbox(order, err) < 0)
        return -1;
    return say(port, BOOT_DONE, err);
}
