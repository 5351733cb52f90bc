#include "sandbox.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "wire/guest.h"

#define MUST(call) must((call) >= 0, #call)

static pid_t guest;

static void must(bool succeeded, const char *call)
{
    if (!succeeded) {
        perror(call);
        _exit(EXIT_FAILURE);
    }
}

static void put(const char *path, const char *text)
{
    struct error err;

    MUST(file_replace(AT_FDCWD, path, text, strlen(text), 0644, &err));
}

static void bind_read_only(const char *from, const char *to)
{
    MUST(mount(from, to, NULL, MS_BIND, NULL));
    MUST(mount(NULL, to, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
}

static void build_folders(void)
{
    static const char *const folders[] = {
        "usr", "etc/alternatives", "etc/sudoers.d", "proc",  "dev/pts",
        "tmp", "home/user",        "root",          "small", ".paddock"
    };
    static const char *const links[][2] = {
        { "usr/bin", "bin" },     { "usr/sbin", "sbin" },     { "usr/lib", "lib" },
        { "usr/lib64", "lib64" }, { "pts/ptmx", "dev/ptmx" }, { "/proc/self/fd", "dev/fd" },
        { "fd/2", "dev/stderr" },
    };
    static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/urandom", "/dev/tty" };
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        MUST(folder_make(folders[i], 0755, &err));
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        MUST(symlink(links[i][0], links[i][1]));
    for (size_t i = 0; i < ARRAY_LEN(devices); i++) {
        put(devices[i] + 1, "");
        MUST(mount(devices[i], devices[i] + 1, NULL, MS_BIND, NULL));
    }
    MUST(chmod("tmp", 01777));
    MUST(chown("home/user", 1000, 1000));
}

/* With its layers on two file systems, files and folders report different devices. */
static void enter_overlay(void)
{
    MUST(mount("disk", "/tmp", "tmpfs", 0, NULL));
    MUST(chdir("/tmp"));
    MUST(mkdir("lower", 0755) | mkdir("upper", 0755) | mkdir("work", 0755) | mkdir("root", 0755));
    MUST(mount("image", "lower", "tmpfs", 0, NULL));
    MUST(
        mount("root", "root", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work,xino=off"));
    MUST(chdir("root"));
}

static void build_root(void)
{
    auto_fd int program = open(GUEST_PROGRAM, O_PATH | O_CLOEXEC);
    char program_path[32];

    umask(022);
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    enter_overlay();
    build_folders();
    bind_read_only("/usr", "usr");
    bind_read_only("/etc/alternatives", "etc/alternatives");
    MUST(mount("local", "usr/local", "tmpfs", 0, "mode=755"));
    MUST(mount("small", "small", "tmpfs", 0, "size=1m"));
    MUST(mount("proc", "proc", "proc", 0, NULL));
    MUST(mount("pts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666"));

    /* By descriptor, since the build may lie under /tmp. */
    (void)snprintf(program_path, sizeof(program_path), "proc/self/fd/%d", program);
    put(".paddock/paddock-guest", "");
    bind_read_only(program_path, ".paddock/paddock-guest");

    put("etc/passwd",
        "root:x:0:0::/root:/bin/bash\n"
        "user:x:1000:1000::/home/user:/bin/bash\n"
        "other:x:1001:1001::/nowhere:/bin/sh\n");
    put("etc/group", "root:x:0:\nsudo:x:27:user\nuser:x:1000:\nother:x:1001:\n");
    put("etc/sudoers", "%sudo ALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n");
    put("etc/sudoers.d/user", "user ALL=(ALL:ALL) NOPASSWD: ALL\n");
    MUST(syscall(SYS_pivot_root, ".", "."));
    MUST(umount2(".", MNT_DETACH));
    MUST(chdir("/"));
}

static int become_guest(UNUSED void *argument)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof(hash) + 1];
    char hold[16];

    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    MUST(setsid());
    build_root();
    crypto_hash_sha256(hash, (const uint8_t *)FIRST_SECRET, strlen(FIRST_SECRET));
    sodium_bin2hex(hex, sizeof(hex), hash, sizeof(hash));
    (void)snprintf(hold, sizeof(hold), "%dms", HOLD_MS);
    MUST(close_range(3, ~0U, 0));
    MUST(execle("/.paddock/paddock-guest", "paddock-guest", "--secret-hash", hex, "--hold", hold,
                "--provide-sudo", NULL, (char *[]){ NULL }));
    return EXIT_FAILURE;
}

void sandbox_start(void)
{
    static char stack[MIB] __attribute__((aligned(16)));
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

    (void)signal(SIGPIPE, SIG_IGN);
    cr_assert(unshare(CLONE_NEWNET) == 0, "these tests need root: %s", strerror(errno));
    auto_fd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    cr_assert(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0);
    guest = clone(become_guest, stack + sizeof(stack),
                  CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | SIGCHLD, NULL);
    cr_assert(guest > 0);
    close(sandbox_connect());
}

void sandbox_stop(void)
{
    int status = -1;

    if (guest <= 0)
        return;
    kill(guest, SIGTERM);
    waitpid(guest, &status, 0);
    cr_expect(status == 0, "the guest ended with wait status %#x", status);
}

int sandbox_connect(void)
{
    auto_free char *address = xasprintf(GUEST_ADDRESS ":%d", GUEST_PORT);
    int64_t deadline = deadline_in(30000);
    struct error err;
    int fd;

    while (socket_dial(address, deadline, &fd, &err) < 0) {
        cr_assert(clock_steady_ms() < deadline, "%s", err.message);
        clock_sleep_ms(5);
    }
    return fd;
}
