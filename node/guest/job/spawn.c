#include "job/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "job/census.h"

enum {
    CHILD_STACK_SIZE = 32 * 1024,
    REAP_SLICE_MS = 10,
    EXIT_NOT_STARTED = 127
};

/* Shared with the child until it has called exec. */
struct launch {
    const struct spawn *spawn;
    const struct rlimit *descriptor_limit;
    bool has_own_session;
    const char *program;
    char **argv; /* with "/bin/sh" and a free slot before it, for a script without #! */
    const char *failed_step;
    int failure;
};

static const char *find_program(const struct spawn *spawn)
{
    const struct environment *environment = spawn->environment;
    const char *name = spawn->argv[0];
    char *folders = NULL;

    /* Clients send every script to bash, which a small image lacks. */
    if (text_equal(name, "/bin/bash") && access(name, F_OK) < 0)
        return "/bin/sh";
    if (strchr(name, '/'))
        return name;
    for (size_t i = 0; i < environment->count && !folders; i++)
        folders = arena_strdup(environment->arena, text_after(environment->items[i], "PATH="));
    while (folders) {
        const char *folder = strsep(&folders, ":");
        const char *path = arena_printf(environment->arena, "%s/%s", *folder ? folder : ".", name);
        struct stat status;

        if (fstatat(spawn->folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            (status.st_mode & 0111))
            return path;
    }
    return NULL;
}

/* Should the kernel run out of memory before the monitor notices, it must not pick the guest. */
static void volunteer_for_oom_killer(void)
{
    static const char score[] = "500";
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0) {
        UNUSED ssize_t ignored = write(fd, score, strlen(score));
        close(fd);
    }
}

/* Returns the step that failed. The C library's setuid would change the guest's threads, too. */
static const char *become_program(const struct launch *launch)
{
    const struct spawn *spawn = launch->spawn;
    const struct account *account = spawn->account;
    const struct rlimit mark = { .rlim_cur = process_mark(spawn->serial),
                                 .rlim_max = RLIM_INFINITY };
    sigset_t none;

    if ((launch->has_own_session ? setsid() : setpgid(0, 0)) < 0 ||
        setrlimit(RLIMIT_RSS, &mark) < 0 || setrlimit(RLIMIT_NOFILE, launch->descriptor_limit) < 0)
        return "set up a process for";
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (dup2(spawn->stdio[fd], fd) < 0)
            return "pass descriptors to";
    if (spawn->terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return "give a terminal to";
    if (fchdir(spawn->folder) < 0)
        return "enter the working directory for";
    setpriority(PRIO_PROCESS, 0, 0);
    volunteer_for_oom_killer();
    if (syscall(SYS_setgroups, account->group_count, account->groups) < 0 ||
        syscall(SYS_setresgid, account->gid, account->gid, account->gid) < 0 ||
        syscall(SYS_setresuid, account->uid, account->uid, account->uid) < 0)
        return "switch user for";

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->program, launch->argv + 1, spawn->environment->items);
    if (errno == ENOEXEC) {
        launch->argv[1] = (char *)launch->program;
        execve(launch->argv[0], launch->argv, spawn->environment->items);
    }
    return "run";
}

static int child_main(void *argument)
{
    struct launch *launch = argument;

    launch->failed_step = become_program(launch);
    launch->failure = errno;
    return EXIT_NOT_STARTED;
}

void children_init(struct children *children, bool share_session)
{
    children->share_session = share_session;
    getrlimit(RLIMIT_NOFILE, &children->descriptor_limit);
}

int child_spawn(struct children *children, struct child *child, const struct spawn *spawn,
                struct error *err)
{
    struct arena *arena = spawn->environment->arena;

    if (spawn->argc == 0 || !*spawn->argv[0])
        return error_set(err, ERR_INVALID, "the command is empty");
    struct launch launch = {
        .spawn = spawn,
        .descriptor_limit = &children->descriptor_limit,
        .has_own_session = spawn->terminal || !children->share_session,
        .program = find_program(spawn),
        .argv = ARENA_NEW(arena, char *, spawn->argc + 2),
    };
    if (!launch.program)
        return error_set(err, ERR_INVALID, "%s: command not found", spawn->argv[0]);
    launch.argv[0] = "/bin/sh";
    memcpy(launch.argv + 1, spawn->argv, spawn->argc * sizeof(char *));

    if (strchr(spawn->argv[0], '/')) /* BusyBox acts on the name that it is called by */
        launch.argv[1] = (char *)launch.program;

    /* As vfork does: no memory is copied, and a failure comes back without a pipe. */
    char *stack = arena_alloc(arena, CHILD_STACK_SIZE);
    pid_t pid =
        clone(child_main, stack + CHILD_STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
    if (pid < 0)
        return error_set(err, ERR_LIMIT, "the sandbox cannot start another process: %m");
    children->any = true;
    if (launch.failed_step) {
        errno = launch.failure;
        return error_set(err, ERR_INVALID, "cannot %s %s: %m", launch.failed_step, spawn->argv[0]);
    }

    child->pid = pid;
    LIST_INSERT_HEAD(&children->awaited, child, link);
    return 0;
}

void children_reap(struct children *children)
{
    int64_t deadline = deadline_in(REAP_SLICE_MS);
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        struct child *child;

        LIST_FOREACH (child, &children->awaited, link)
            if (child->pid == pid)
                break;
        if (child) {
            LIST_REMOVE(child, link);
            child->exited(child, status);
        }
        /* A fork bomb makes orphans without end, and the monitor must get a turn in between. */
        if (deadline_left_ms(deadline) == 0) {
            kill(1, SIGCHLD);
            return;
        }
    }
    children->any = pid == 0;
}
