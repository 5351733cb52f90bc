/*
 * Usage: supervise TIMEOUT_MS INPUT REPORT PROGRAM [ARGUMENT...]
 *
 * Runs the program of a one-shot execution, and exits as it did. REPORT gets one line of four
 * numbers: whether it timed out, the signal that ended it, its milliseconds, and its peak KiB.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXIT_NOT_RUN 125
#define EXIT_BY_SIGNAL 128
/* A fork bomb's first process ends at once. What it leaves is watched until it is this quiet. */
#define QUIET_MS 1000

struct run {
    pid_t pid;
    long started_ms, ended_ms; /* 0 while it runs */
    int status;
};

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Not fork: under gVisor, the copy of an address space costs as much as the program's own. */
static pid_t start(const char *input, char **argv, const sigset_t *mask)
{
    if (dup2(open(input, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        err(EXIT_NOT_RUN, "%s", input);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    unsetenv("PADDOCK_LANGUAGES");

    pid_t pid;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    if ((errno = posix_spawnp(&pid, argv[0], NULL, &attributes, argv, environ)) != 0)
        err(EXIT_NOT_RUN, "%s", argv[0]);
    posix_spawnattr_destroy(&attributes);
    return pid;
}

/* Returns whether any child is left. */
static bool reap(struct run *run)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == run->pid) {
            run->status = status;
            run->ended_ms = now_ms();
        }
    }
    return pid == 0;
}

static void watch(struct run *run, long deadline_ms, const sigset_t *child_signal)
{
    while (reap(run)) {
        long wait_ms = deadline_ms - now_ms();
        if (run->ended_ms && wait_ms > QUIET_MS)
            wait_ms = QUIET_MS;
        if (wait_ms <= 0)
            return;
        struct timespec patience = { wait_ms / 1000, wait_ms % 1000 * 1000000 };
        if (sigtimedwait(child_signal, NULL, &patience) < 0 && errno == EAGAIN && run->ended_ms)
            return;
    }
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(EXIT_NOT_RUN, "usage: supervise TIMEOUT_MS INPUT REPORT PROGRAM [ARGUMENT...]");
    /* The report takes its room now, as the program may fill the disk. */
    int report = open(argv[3], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (report < 0 || pwrite(report, "\n", 1, 0) < 0)
        err(EXIT_NOT_RUN, "%s", argv[3]);

    sigset_t child_signal, usual;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &usual);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    struct run run = { .started_ms = now_ms() };
    run.pid = start(argv[2], argv + 4, &usual);
    watch(&run, run.started_ms + strtol(argv[1], NULL, 10), &child_signal);

    bool timed_out = !run.ended_ms;
    kill(-run.pid, SIGKILL);
    if (timed_out) {
        run.ended_ms = now_ms();
        kill(run.pid, SIGKILL);
        waitpid(run.pid, &run.status, 0);
    }
    int signal_number = WIFSIGNALED(run.status) ? WTERMSIG(run.status) : 0;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    dprintf(report, "%d %d %ld %ld\n", timed_out, signal_number, run.ended_ms - run.started_ms,
            usage.ru_maxrss);
    return signal_number ? EXIT_BY_SIGNAL + signal_number : WEXITSTATUS(run.status);
}
