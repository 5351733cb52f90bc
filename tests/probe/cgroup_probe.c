/* Puts the node's cgroup code through its paces on whichever version is mounted at argv[1]. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "process/cgroup.h"

static struct error err;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s failed: %s\n", #condition, err.message);                           \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static void eat_memory(void)
{
    for (;;) {
        char *volatile block = xmalloc(MIB);
        memset(block, 1, MIB);
    }
}

static void fork_until_refused(void)
{
    for (pid_t pid; (pid = fork()) >= 0;) {
        if (pid == 0)
            _exit(pause());
    }
}

/* Returns how it ended. */
static int run_in(const struct cgroup *group, void (*work)(void))
{
    pid_t pid = fork();
    if (pid == 0) {
        CHECK(cgroup_enter(group) == 0);
        work();
        _exit(0);
    }
    int status = -1;
    CHECK(waitpid(pid, &status, 0) == pid);
    return status;
}

int main(int argc, char **argv)
{
    struct cgroup parent, group;
    struct cgroup_limits limits = { .cpu_count = 1, .memory_mib = 16, .max_tasks = 5 };
    CHECK(argc == 2 && cgroup_find_parent(argv[1], &parent, &err) == 0);
    cgroup_name_child(&parent, "probe", &group);
    CHECK(cgroup_create(&group, &limits, &err) == 0);

    CHECK(WTERMSIG(run_in(&group, eat_memory)) == SIGKILL);
    CHECK(run_in(&group, fork_until_refused) == 0);
    struct cgroup_usage usage;
    CHECK(cgroup_measure(&group, &usage, &err) == 0);
    CHECK(usage.oom_kills > 0 && usage.refused_forks == 1 && usage.cpu_us > 0);
    CHECK(usage.memory_bytes > 0 && usage.memory_bytes < 16 * MIB);

    CHECK(cgroup_unpin(&group, &err) == 0);
    CHECK(cgroup_freeze(&group, &err) == 0 && cgroup_thaw(&group, &err) == 0);
    CHECK(cgroup_freeze(&group, &err) == 0 && cgroup_destroy(&group, &err) == 0);
    CHECK(access(group.dirs[CGROUP_MEMORY], F_OK) < 0);
    printf("version %d\n", group.is_v2 ? 2 : 1);
    return 0;
}
