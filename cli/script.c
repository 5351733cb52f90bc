#include "script.h"

#include <errno.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

const char *script_find(struct arena *arena, const char *name)
{
    auto_free char *self = realpath("/proc/self/exe", NULL);
    auto_free char *path =
        self ? realpath(arena_printf(arena, "%s/../ops/%s", dirname(self), name), NULL) : NULL;
    return path ? arena_strdup(arena, path) : NULL;
}

int script_run(const char *const *argv, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    errno = posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);

    int status;
    if (errno || waitpid(pid, &status, 0) < 0)
        return error_system(err, "run %s", argv[0]);
    return status == 0 ? 0 : error_set(err, ERR_INTERNAL, "%s failed", argv[0]);
}
