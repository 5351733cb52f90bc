#include "runtime/userns.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"

static int map_and_open(pid_t holder, int *out, struct error *err)
{
    auto_free char *path = xasprintf("/proc/%d", holder);
    auto_free char *map = xasprintf("0 %d %d", USERNS_HOST_BASE, USERNS_ID_COUNT);
    auto_fd int proc = open(path, O_PATH | O_CLOEXEC);
    if (proc < 0)
        return error_system(err, "open %s", path);
    if (file_poke(proc, "uid_map", map, err) < 0 || file_poke(proc, "gid_map", map, err) < 0)
        return -1;

    *out = openat(proc, "ns/user", O_RDONLY | O_CLOEXEC);
    return *out < 0 ? error_system(err, "open a user namespace") : 0;
}

int userns_open(int *out, struct error *err)
{
    /* Only a process can make one, and then has nothing to do but exist. */
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (holder < 0)
        return error_system(err, "make a user namespace");
    if (holder == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    }

    int result = map_and_open(holder, out, err);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return result;
}
