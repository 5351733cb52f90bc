#include "up/launch.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

void words_add(struct arena *arena, struct words *words, const char *const *more)
{
    size_t added = 0;
    while (more[added])
        added++;
    const char **items = ARENA_NEW(arena, const char *, words->count + added + 1);
    for (size_t i = 0; i < words->count + added; i++)
        items[i] = i < words->count ? words->items[i] : more[i - words->count];
    *words = (struct words){ items, words->count + added };
}

/* `up` hands these out itself, each only to those who need it. */
static bool is_withheld(const char *variable)
{
    static const char *const withheld[] = {
        "PADDOCK_DATABASE_URL=",    "PADDOCK_SECRET=", "PADDOCK_API_KEY=", "PADDOCK_CREDENTIAL=",
        "PADDOCK_NODE_CREDENTIAL=", "PADDOCK_URL=",    "PADDOCK_TLS_",
    };
    for (size_t i = 0; i < ARRAY_LEN(withheld); i++) {
        if (text_after(variable, withheld[i]))
            return true;
    }
    return false;
}

void launch_inherit(struct arena *arena, struct words *env, const char *prefix)
{
    for (char **variable = environ; *variable; variable++) {
        if (text_after(*variable, prefix) && !is_withheld(*variable))
            WORDS_ADD(arena, env, *variable);
    }
}

struct words launch_environment(struct arena *arena)
{
    static const char *const prefixes[] = { "PADDOCK_", "ASAN_", "LSAN_", "TSAN_", "UBSAN_" };
    const char *path = getenv("PATH");
    struct words env = { 0 };

    WORDS_ADD(arena, &env, "HOME=/nonexistent",
              arena_printf(arena, "PATH=%s%s/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
                           path ? path : "", text_is_empty(path) ? "" : ":"));
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        launch_inherit(arena, &env, prefixes[i]);
    return env;
}

/*
 * The program may lie where the user cannot go, such as under /root, so the right to pass is kept
 * for one more call: execve, which takes every capability from a user other than root.
 */
static bool become(const struct account *user)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        { .effective = CAP_TO_MASK(CAP_DAC_OVERRIDE), .permitted = CAP_TO_MASK(CAP_DAC_OVERRIDE) },
    };
    return prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setgroups(0, NULL) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0 &&
           syscall(SYS_capset, &header, kept) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static bool open_as(int number, const char *path)
{
    int fd = open(path, O_RDONLY);
    return fd >= 0 && dup2(fd, number) == number;
}

static bool arrange_descriptors(const struct launch *launch, int output)
{
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        !open_as(STDIN_FILENO, "/dev/null"))
        return false;
    closefrom(STDERR_FILENO + 1);
    return !launch->folder || open_as(LAUNCH_FOLDER_FD, launch->folder);
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only on failure. */
static void exec_in_child(const struct launch *launch, int output, pid_t parent)
{
    setsid();
    if (!arrange_descriptors(launch, output) || chdir("/") < 0 ||
        (launch->user && !become(launch->user)))
        return;
    /* A change of user clears the death signal, so it comes after. */
    if (prctl(PR_SET_PDEATHSIG, launch->stop_signal, 0, 0, 0) < 0 || getppid() != parent)
        return;
    reset_signals();
    execve(launch->argv.items[0], (char *const *)launch->argv.items,
           (char *const *)launch->env.items);
}

int launch_start(const struct launch *launch, int output, pid_t *pid, struct error *err)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_system(err, "start %s", launch->argv.items[0]);
    if (child == 0) {
        exec_in_child(launch, output, parent);
        dprintf(STDERR_FILENO, "cannot run %s: %m\n", launch->argv.items[0]);
        _exit(127);
    }
    *pid = child;
    return 0;
}
