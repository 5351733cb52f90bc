/* One control group across the hierarchies of cgroup v1, or in the single one of v2.
 * A `struct cgroup` is plain data. All calls block briefly and are safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_PATH_SIZE 384
#define CGROUP_REMEDY                                                                              \
    "run as root, with " CGROUP_ROOT                                                               \
    " mounted writable and, in a container, the host's cgroup namespace"

/* Records store the paths in this order. */
enum cgroup_role {
    CGROUP_MEMORY,
    CGROUP_CPU,
    CGROUP_CPUACCT,
    CGROUP_PIDS,
    CGROUP_FREEZER,
    /* Beside v1 controllers, systemd finds a unit's processes in one of these. We leave the unit.
     */
    CGROUP_SYSTEMD,
    CGROUP_HYBRID,
    CGROUP_ROLE_COUNT,
};

struct cgroup {
    bool is_v2;
    char dirs[CGROUP_ROLE_COUNT][CGROUP_PATH_SIZE]; /* may repeat; empty if unused */
};

struct cgroup_limits {
    uint32_t cpu_count;
    uint64_t memory_mib;
    uint64_t max_tasks;
};

struct cgroup_usage {
    uint64_t cpu_us;
    uint64_t memory_bytes; /* without page cache */
    uint64_t oom_kills;
    uint64_t refused_forks;
};

/* Where new groups go: below this process's own on v1, and at the top on v2, where a group that has
 * processes cannot have limited children. `root` is CGROUP_ROOT but in tests. */
int cgroup_find_parent(const char *root, struct cgroup *out, struct error *err);
/* Instead, a group of this name at the top, where nothing ends with this process's unit or
 * container. It is made if missing, and never removed. On v1, this process moves to the top of
 * every hierarchy that has no role. */
int cgroup_make_parent(const char *root, const char *name, struct cgroup *out, struct error *err);
/* Only names it. */
void cgroup_name_child(const struct cgroup *parent, const char *name, struct cgroup *out);

/* `limits` may be NULL. Succeeds if the group exists. */
int cgroup_create(const struct cgroup *group, const struct cgroup_limits *limits,
                  struct error *err);
/* Moves a single-threaded caller in. Safe between fork and exec; fails with errno. */
int cgroup_enter(const struct cgroup *group);
/* Moves another process in, with all its threads. */
int cgroup_add_process(const struct cgroup *group, pid_t pid, struct error *err);

int cgroup_freeze(const struct cgroup *group, struct error *err);
/* Does not wait for the processes to stop. */
int cgroup_begin_freeze(const struct cgroup *group, struct error *err);
int cgroup_thaw(const struct cgroup *group, struct error *err);
int cgroup_measure(const struct cgroup *group, struct cgroup_usage *out, struct error *err);
/* The path of the file that counts its `oom_kill`s, for the caller to free. */
char *cgroup_oom_file(const struct cgroup *group);
bool cgroup_has_process(const struct cgroup *group, pid_t pid);

/* Lets every thread of the group use the CPUs that the caller may. */
int cgroup_unpin(const struct cgroup *group, struct error *err);

/* Both wait until every process is gone, frozen or not, and succeed if the group already is. */
int cgroup_kill(const struct cgroup *group, struct error *err);
int cgroup_destroy(const struct cgroup *group, struct error *err);
