#include "process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define TEXT_MAX_BYTES 2048
#define COPY_BYTES (256 * KIB)
#define STDIO_COUNT 3

/* Each pair is { our end, the child's }. */
struct child {
    pid_t pid;
    int pidfd;
    int text[2];
    int output[2];
    uint64_t output_bytes;
};

static void child_release(struct child *child)
{
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    fd_release(&child->pidfd);
    for (size_t end = 0; end < 2; end++) {
        fd_release(&child->text[end]);
        fd_release(&child->output[end]);
    }
}

/* ---- Between fork and exec ---- */

/* By raw calls, since glibc's would signal the threads of the parent. */
int spawn_become_user(uid_t id)
{
    if (syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, id, id, id) < 0 ||
        syscall(SYS_setresuid, id, id, id) < 0)
        return -1;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
}

static int install_fds(const struct spawn *spawn, const struct child *child)
{
    int text = child->text[1];
    int fds[STDIO_COUNT + SPAWN_MAX_FDS] = { text,
                                             spawn->output_max_bytes ? child->output[1] : text,
                                             text };
    int count = STDIO_COUNT + (int)spawn->fd_count;
    for (size_t i = 0; i < spawn->fd_count; i++)
        fds[STDIO_COUNT + i] = spawn->fds[i];

    /* Out of the way first, as one may sit on the number that another is to get. */
    for (int i = 0; i < count; i++) {
        if ((fds[i] = fcntl(fds[i], F_DUPFD, count)) < 0)
            return -1;
    }
    for (int i = 0; i < count; i++) {
        if (dup2(fds[i], i) < 0)
            return -1;
    }
    return close_range((unsigned)count, ~0U, 0);
}

static int enter_netns(const char *path)
{
    auto_fd int netns = open(path, O_RDONLY | O_CLOEXEC);
    return netns < 0 ? -1 : setns(netns, CLONE_NEWNET);
}

/* Returns only on failure, with the step that failed. */
static const char *become_program(const struct spawn *spawn, const struct child *child)
{
    static const char *const env[] = { "PATH=" SYSTEM_PATH, "LC_ALL=C", NULL };

    /* A helper that outlived the agent would race with the next one. Its children are not bound. */
    if (!spawn->must_finish)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid();
    umask(022);
    reset_signals();
    if (install_fds(spawn, child) < 0)
        return "pass descriptors";
    if (spawn->cgroup && cgroup_enter(spawn->cgroup) < 0)
        return "enter the cgroup";
    if (spawn->netns && enter_netns(spawn->netns) < 0)
        return "enter the network namespace";
    if (spawn->dir && chdir(spawn->dir) < 0)
        return "enter the working folder";
    if (spawn->prepare) {
        if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
            return "make a mount namespace";
        const char *failed = spawn->prepare(spawn->context);
        if (failed)
            return failed;
    }
    execve(spawn->argv[0], (char *const *)spawn->argv, (char *const *)env);
    return "execute it";
}

static _Noreturn void run_child(const struct spawn *spawn, const struct child *child)
{
    const char *step = become_program(spawn, child);
    const char *parts[] = { "cannot ", step, ": ", strerrordesc_np(errno) };

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (parts[i] && write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    }
    _exit(127);
}

/* ---- In the agent ---- */

static int open_pipe(int ends[2], struct error *err)
{
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "make a pipe");
    return fd_set_nonblocking(ends[0], true, err);
}

static int open_console(const char *path, int ends[2], struct error *err)
{
    ends[0] = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ends[1] = open(path, O_RDWR | O_CLOEXEC);
    return ends[0] < 0 || ends[1] < 0 ? error_system(err, "open the console") : 0;
}

static int start_child(const struct spawn *spawn, struct child *child, struct error *err)
{
    if ((spawn->console ? open_console(spawn->console, child->text, err)
                        : open_pipe(child->text, err)) < 0)
        return -1;
    if (spawn->output_max_bytes) {
        if (open_pipe(child->output, err) < 0)
            return -1;
        fcntl(child->output[0], F_SETPIPE_SZ, (int)MIB); /* only for speed */
    }

#ifdef __SANITIZE_THREAD__
    child->pid = fork(); /* TSan knows no _Fork, and would take the child for one more thread */
#else
    child->pid = _Fork();
#endif
    if (child->pid == 0)
        run_child(spawn, child);
    if (child->pid < 0 || (child->pidfd = pidfd_open(child->pid, 0)) < 0)
        return error_system(err, "start a process");
    return 0;
}

void spawn_read_text(int fd, struct buffer *text)
{
    char chunk[TEXT_MAX_BYTES];
    ssize_t len = read(fd, chunk, sizeof chunk);

    for (ssize_t i = 0; i < len && text->len < TEXT_MAX_BYTES; i++)
        buffer_append(text, chunk[i] >= ' ' && chunk[i] <= '~' ? &chunk[i] : " ", 1);
}

/* Returns how many bytes were ready, or -1. */
static ssize_t copy_output(const struct spawn *spawn, struct child *child, struct error *err)
{
    ssize_t len =
        splice(child->output[0], NULL, spawn->output_fd, NULL, COPY_BYTES, SPLICE_F_NONBLOCK);
    if (len < 0)
        return errno == EAGAIN ? 0 : error_system(err, "store its output");

    child->output_bytes += (uint64_t)len;
    if (child->output_bytes > spawn->output_max_bytes)
        return error_set(err, ERR_TOO_LARGE, "its output is larger than it can be");
    return len;
}

static int await_exit(const struct spawn *spawn, struct child *child, struct buffer *text,
                      struct error *err)
{
    enum {
        EXIT,
        TEXT,
        OUTPUT,
        CANCEL,
        COUNT
    };
    struct pollfd watched[COUNT] = {
        [EXIT] = { .fd = child->pidfd, .events = POLLIN },
        /* A console keeps its text for whoever finds the machine dead. */
        [TEXT] = { .fd = spawn->console ? -1 : child->text[0], .events = POLLIN },
        [OUTPUT] = { .fd = child->output[0], .events = POLLIN },
        [CANCEL] = { .fd = spawn->patience.cancel_fd, .events = POLLIN },
    };

    for (;;) {
        if (poll(watched, COUNT, deadline_left_ms(spawn->patience.deadline)) < 0 && errno != EINTR)
            return error_system(err, "wait");
        if (patience_check(spawn->patience, err) < 0)
            return -1;
        if (watched[TEXT].revents)
            spawn_read_text(child->text[0], text);

        /* Looked at after the exit was, so that the last bytes are not missed. */
        ssize_t copied = child->output[0] < 0 ? 0 : copy_output(spawn, child, err);
        if (copied < 0)
            return -1;
        if (copied == 0 && watched[EXIT].revents)
            return 0;
    }
}

int spawn_run(const struct spawn *spawn, struct error *err)
{
    __attribute__((cleanup(child_release))) struct child child = {
        .pidfd = -1,
        .text = { -1, -1 },
        .output = { -1, -1 },
    };
    auto_buffer struct buffer own_text = { 0 };
    struct buffer *text = spawn->text ? spawn->text : &own_text;
    const char *name = basename(spawn->argv[0]);

    int status = 0;
    if (start_child(spawn, &child, err) < 0 || await_exit(spawn, &child, text, err) < 0)
        return error_wrap(err, "%s", name);
    pid_t reaped = waitpid(child.pid, &status, 0);
    child.pid = 0;
    if (reaped < 0)
        return error_system(err, "wait for %s", name);
    if (status == 0)
        return 0;

    spawn_read_text(child.text[0], text);
    if (WIFSIGNALED(status))
        return error_set(err, ERR_INTERNAL, "%s was killed by signal %d", name, WTERMSIG(status));
    return error_set(err, ERR_INTERNAL, "%s failed: %s", name,
                     text->len ? text_trim(text->data) : "it did not say why");
}

char *spawn_find_program(const char *name)
{
    const char *path = getenv("PATH");
    auto_free char *folders = xasprintf("%s:" SYSTEM_PATH, path ? path : "");
    char *rest = folders;

    for (const char *folder; (folder = strsep(&rest, ":"));) {
        auto_free char *candidate = xasprintf("%s/%s", folder, name);
        if (folder[0] == '/' && access(candidate, X_OK) == 0)
            return TAKE(candidate);
    }
    return NULL;
}
