#include "process/cgroup.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "process/patience.h"

#define CPU_PERIOD_US 100000
#define FILE_MAX_BYTES (4 * MIB)
#define PARENT_NAME_MAX 64

static const struct hierarchy {
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *folder;
    bool only_tracks;
} hierarchies[CGROUP_ROLE_COUNT] = {
    [CGROUP_MEMORY] = { "memory", "memory" },
    [CGROUP_CPU] = { "cpu", "cpu" },
    [CGROUP_CPUACCT] = { "cpuacct", "cpuacct" },
    [CGROUP_PIDS] = { "pids", "pids" },
    [CGROUP_FREEZER] = { "freezer", "freezer" },
    [CGROUP_SYSTEMD] = { "name=systemd", "systemd", .only_tracks = true },
    [CGROUP_HYBRID] = { "", "unified", .only_tracks = true },
};

static int read_file(const struct cgroup *group, enum cgroup_role role, const char *name,
                     struct buffer *out, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", group->dirs[role], name);
    return file_read(AT_FDCWD, path, FILE_MAX_BYTES, out, err);
}

static int write_file(const struct cgroup *group, enum cgroup_role role, const char *name,
                      const char *text, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", group->dirs[role], name);
    return file_poke(AT_FDCWD, path, text, err);
}

static bool has_file(const struct cgroup *group, enum cgroup_role role, const char *name)
{
    auto_free char *path = xasprintf("%s/%s", group->dirs[role], name);
    return access(path, F_OK) == 0;
}

/* ---- Finding ---- */

/* This process's group in a hierarchy, from lines of the form "4:cpu,cpuacct:/path". */
static const char *own_group(struct arena *arena, const char *memberships, const char *controller)
{
    const char *wanted = arena_printf(arena, ",%s,", controller);
    char *rest = arena_strdup(arena, memberships);

    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && strstr(arena_printf(arena, ",%s,", controllers), wanted))
            return line;
    }
    return "/";
}

static int find_v1_parent(const char *root, bool at_top, struct cgroup *out, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    auto_buffer struct buffer memberships = { 0 };
    if (file_read(AT_FDCWD, "/proc/self/cgroup", FILE_MAX_BYTES, &memberships, err) < 0)
        return -1;

    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        const struct hierarchy *hierarchy = &hierarchies[role];
        const char *own = own_group(&arena, buffer_text(&memberships), hierarchy->controller);
        const char *top = arena_printf(&arena, "%s/%s", root, hierarchy->folder);
        const char *below = arena_printf(&arena, "%s%s", top, own);
        bool usable = access(arena_printf(&arena, "%s/cgroup.procs", top), W_OK) == 0;

        if (hierarchy->only_tracks && (!usable || text_equal(own, "/")))
            continue;
        if (!usable)
            return error_set(err, ERR_UNSUPPORTED, "no writable cgroup %s controller at %s",
                             hierarchy->controller, top);
        /* In a container, the top of the mount may already be our own group. */
        bool nests =
            !at_top && !hierarchy->only_tracks && !text_equal(own, "/") && access(below, F_OK) == 0;
        if (!text_copy(out->dirs[role], CGROUP_PATH_SIZE - 32, nests ? below : top))
            return error_set(err, ERR_UNSUPPORTED, "the cgroup path %s is too long", below);
    }
    return 0;
}

static int enable_v2_controllers(const struct cgroup *group, struct error *err)
{
    if (write_file(group, CGROUP_MEMORY, "cgroup.subtree_control", "+cpu +memory +pids", err) < 0)
        return error_wrap(err, "enable the cpu, memory and pids cgroup controllers");
    return 0;
}

static int find_parent(const char *root, bool at_top, struct cgroup *out, struct error *err)
{
    auto_free char *control = xasprintf("%s/cgroup.subtree_control", root);

    *out = (struct cgroup){ .is_v2 = access(control, F_OK) == 0 };
    if (!out->is_v2)
        return find_v1_parent(root, at_top, out, err);

    for (size_t role = 0; role <= CGROUP_FREEZER; role++)
        text_copy(out->dirs[role], CGROUP_PATH_SIZE, root);
    return enable_v2_controllers(out, err);
}

int cgroup_find_parent(const char *root, struct cgroup *out, struct error *err)
{
    return find_parent(root, false, out, err);
}

void cgroup_name_child(const struct cgroup *parent, const char *name, struct cgroup *out)
{
    *out = (struct cgroup){ .is_v2 = parent->is_v2 };
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        if (*parent->dirs[role])
            snprintf(out->dirs[role], CGROUP_PATH_SIZE, "%s/%s", parent->dirs[role], name);
    }
}

/* ---- Making ---- */

static int set_limits(const struct cgroup *group, const struct cgroup_limits *limits,
                      struct error *err)
{
    uint64_t memory_bytes = limits->memory_mib * MIB;
    uint64_t quota_us = (uint64_t)limits->cpu_count * CPU_PERIOD_US;
    const struct {
        const char *v1_name, *v2_name;
        uint64_t value;
        enum cgroup_role role;
        bool needs_swap_accounting;
    } rows[] = {
        { "memory.limit_in_bytes", "memory.max", memory_bytes, CGROUP_MEMORY },
        { "memory.memsw.limit_in_bytes", "memory.swap.max", group->is_v2 ? 0 : memory_bytes,
          CGROUP_MEMORY, .needs_swap_accounting = true },
        { "cpu.cfs_quota_us", "cpu.max", quota_us, CGROUP_CPU },
        { "pids.max", "pids.max", limits->max_tasks, CGROUP_PIDS },
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const char *name = group->is_v2 ? rows[i].v2_name : rows[i].v1_name;
        if (rows[i].needs_swap_accounting && !has_file(group, rows[i].role, name))
            continue;

        auto_free char *value = xasprintf("%" PRIu64, rows[i].value);
        if (write_file(group, rows[i].role, name, value, err) == 0)
            continue;
        /* v1 refuses a quota above that of an ancestor, which then limits the group anyway. */
        if (rows[i].role != CGROUP_CPU || errno != EINVAL)
            return -1;
    }
    return 0;
}

static int make_dirs(const struct cgroup *group, struct error *err)
{
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        if (*group->dirs[role] && mkdir(group->dirs[role], 0755) < 0 && errno != EEXIST)
            return error_system(err, "make cgroup %s", group->dirs[role]);
    }
    return 0;
}

int cgroup_create(const struct cgroup *group, const struct cgroup_limits *limits, struct error *err)
{
    if (make_dirs(group, err) < 0)
        return -1;
    return limits ? set_limits(group, limits, err) : 0;
}

static bool shares_hierarchy(const struct cgroup *group, const char *path)
{
    struct stat ours, other;
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        if (stat(group->dirs[role], &ours) == 0 && stat(path, &other) == 0 &&
            ours.st_dev == other.st_dev)
            return true;
    }
    return false;
}

/* Children stay in our groups of the v1 hierarchies that we make none in. runc would find them in
 * `devices`, and kill them with our container. */
static int leave_other_hierarchies(const char *root, const struct cgroup *group, struct error *err)
{
    auto_free char *pattern = xasprintf("%s/*/cgroup.procs", root);
    glob_t tops = { 0 };
    glob(pattern, 0, NULL, &tops);
    int result = 0;
    for (size_t i = 0; result == 0 && i < tops.gl_pathc; i++) {
        if (!shares_hierarchy(group, tops.gl_pathv[i]))
            result = file_poke(AT_FDCWD, tops.gl_pathv[i], "0", err);
    }
    globfree(&tops);
    return result;
}

int cgroup_make_parent(const char *root, const char *name, struct cgroup *out, struct error *err)
{
    name += *name == '/';
    if (!*name || *name == '.' || strchr(name, '/') || strlen(name) > PARENT_NAME_MAX)
        return error_set(err, ERR_INVALID, "give one name of up to %d characters, such as paddock",
                         PARENT_NAME_MAX);

    struct cgroup top;
    if (find_parent(root, true, &top, err) < 0)
        return -1;
    cgroup_name_child(&top, name, out);
    if (make_dirs(out, err) < 0)
        return -1;
    return out->is_v2 ? enable_v2_controllers(out, err) : leave_other_hierarchies(root, out, err);
}

int cgroup_add_process(const struct cgroup *group, pid_t pid, struct error *err)
{
    auto_free char *text = xasprintf("%d", pid);
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        if (*group->dirs[role] && write_file(group, role, "cgroup.procs", text, err) < 0)
            return -1;
    }
    return 0;
}

int cgroup_enter(const struct cgroup *group)
{
    size_t count = group->is_v2 ? 1 : CGROUP_ROLE_COUNT;

    for (size_t role = 0; role < count; role++) {
        if (!*group->dirs[role])
            continue;
        /* Moving just one's own thread spares v1 a global lock that takes milliseconds. */
        const char *name = group->is_v2 || role == CGROUP_HYBRID ? "cgroup.procs" : "tasks";
        auto_fd int dir = open(group->dirs[role], O_PATH | O_DIRECTORY | O_CLOEXEC);
        auto_fd int members = dir < 0 ? -1 : openat(dir, name, O_WRONLY | O_CLOEXEC);
        if (members < 0 || write(members, "0", 1) < 0)
            return -1;
    }
    return 0;
}

/* ---- Freezing ---- */

static int set_frozen(const struct cgroup *group, bool frozen, struct error *err)
{
    if (group->is_v2)
        return write_file(group, CGROUP_FREEZER, "cgroup.freeze", frozen ? "1" : "0", err);
    return write_file(group, CGROUP_FREEZER, "freezer.state", frozen ? "FROZEN" : "THAWED", err);
}

static int await_frozen(const struct cgroup *group, struct error *err)
{
    const char *name = group->is_v2 ? "cgroup.events" : "freezer.state";

    for (struct patience patience = patience_brief();; clock_sleep_ms(1)) {
        /* v1 overlooks a task that was busy, unless it is asked again. */
        auto_buffer struct buffer state = { 0 };
        if (set_frozen(group, true, err) < 0 ||
            read_file(group, CGROUP_FREEZER, name, &state, err) < 0)
            return -1;
        if (strstr(buffer_text(&state), group->is_v2 ? "frozen 1" : "FROZEN"))
            return 0;
        if (patience_check(patience, err) < 0)
            return -1;
    }
}

int cgroup_freeze(const struct cgroup *group, struct error *err)
{
    if (await_frozen(group, err) == 0)
        return 0;
    set_frozen(group, false, &(struct error){ 0 });
    return error_wrap(err, "freeze the sandbox");
}

int cgroup_begin_freeze(const struct cgroup *group, struct error *err)
{
    return set_frozen(group, true, err);
}

int cgroup_thaw(const struct cgroup *group, struct error *err)
{
    return set_frozen(group, false, err);
}

/* ---- Measuring ---- */

struct counter {
    enum cgroup_role role;
    const char *file;
    const char *key; /* NULL: the file is one number */
};

enum {
    CPU_TIME,
    MEMORY_TOTAL,
    CACHE_ACTIVE,
    CACHE_INACTIVE,
    OOM_KILLS,
    REFUSALS,
    COUNTER_COUNT
};

static const struct counter v1_counters[COUNTER_COUNT] = {
    [CPU_TIME] = { CGROUP_CPUACCT, "cpuacct.usage" },
    [MEMORY_TOTAL] = { CGROUP_MEMORY, "memory.usage_in_bytes" },
    [CACHE_ACTIVE] = { CGROUP_MEMORY, "memory.stat", "total_active_file" },
    [CACHE_INACTIVE] = { CGROUP_MEMORY, "memory.stat", "total_inactive_file" },
    [OOM_KILLS] = { CGROUP_MEMORY, "memory.oom_control", "oom_kill" },
    [REFUSALS] = { CGROUP_PIDS, "pids.events", "max" },
};

static const struct counter v2_counters[COUNTER_COUNT] = {
    [CPU_TIME] = { CGROUP_CPU, "cpu.stat", "usage_usec" },
    [MEMORY_TOTAL] = { CGROUP_MEMORY, "memory.current" },
    [CACHE_ACTIVE] = { CGROUP_MEMORY, "memory.stat", "active_file" },
    [CACHE_INACTIVE] = { CGROUP_MEMORY, "memory.stat", "inactive_file" },
    [OOM_KILLS] = { CGROUP_MEMORY, "memory.events", "oom_kill" },
    [REFUSALS] = { CGROUP_PIDS, "pids.events", "max" },
};

static int read_counter(const struct cgroup *group, const struct counter *counter, uint64_t *out,
                        struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (read_file(group, counter->role, counter->file, &text, err) < 0)
        return -1;

    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *value = counter->key ? text_after(line, counter->key) : line;
        if (value && (!counter->key || *value == ' ')) {
            *out = strtoull(value, NULL, 10);
            return 0;
        }
    }
    return error_set(err, ERR_INTERNAL, "the cgroup file %s lacks a counter", counter->file);
}

int cgroup_measure(const struct cgroup *group, struct cgroup_usage *out, struct error *err)
{
    const struct counter *counters = group->is_v2 ? v2_counters : v1_counters;
    uint64_t values[COUNTER_COUNT] = { 0 };
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        if (read_counter(group, &counters[i], &values[i], err) < 0)
            return -1;
    }

    uint64_t cache_bytes = values[CACHE_ACTIVE] + values[CACHE_INACTIVE];
    *out = (struct cgroup_usage){
        .cpu_us = group->is_v2 ? values[CPU_TIME] : values[CPU_TIME] / 1000,
        .memory_bytes = values[MEMORY_TOTAL] - MIN(cache_bytes, values[MEMORY_TOTAL]),
        .oom_kills = values[OOM_KILLS],
        .refused_forks = values[REFUSALS],
    };
    return 0;
}

char *cgroup_oom_file(const struct cgroup *group)
{
    const struct counter *counter = &(group->is_v2 ? v2_counters : v1_counters)[OOM_KILLS];
    return xasprintf("%s/%s", group->dirs[counter->role], counter->file);
}

/* ---- Members ---- */

/* Steps through a list of ids, one a line. Returns 0 at its end. */
static pid_t next_member(const char **cursor)
{
    char *end = NULL;
    long pid = strtol(*cursor, &end, 10);
    *cursor = end;
    return (pid_t)MAX(pid, 0);
}

bool cgroup_has_process(const struct cgroup *group, pid_t pid)
{
    auto_buffer struct buffer members = { 0 };
    if (read_file(group, CGROUP_PIDS, "cgroup.procs", &members, &(struct error){ 0 }) < 0)
        return false;

    const char *cursor = buffer_text(&members);
    for (pid_t member; (member = next_member(&cursor));) {
        if (member == pid)
            return true;
    }
    return false;
}

int cgroup_unpin(const struct cgroup *group, struct error *err)
{
    cpu_set_t wide;
    if (sched_getaffinity(0, sizeof wide, &wide) < 0)
        return error_system(err, "read the node's CPU affinity");

    /* A thread born during a pass inherits the narrow set, so go on until a pass finds none. */
    const char *name = group->is_v2 ? "cgroup.threads" : "tasks";
    bool found = true;
    for (int pass = 0; found && pass < 8; pass++) {
        auto_buffer struct buffer members = { 0 };
        if (read_file(group, CGROUP_PIDS, name, &members, err) < 0)
            return -1;

        found = false;
        const char *cursor = buffer_text(&members);
        for (pid_t thread; (thread = next_member(&cursor));) {
            cpu_set_t current;
            if (sched_getaffinity(thread, sizeof current, &current) == 0 &&
                !CPU_EQUAL(&current, &wide))
                found |= sched_setaffinity(thread, sizeof wide, &wide) == 0;
        }
    }
    return 0;
}

/* ---- Ending ---- */

int cgroup_kill(const struct cgroup *group, struct error *err)
{
    if (!has_file(group, CGROUP_PIDS, "cgroup.procs"))
        return 0;

    for (struct patience patience = patience_brief();; clock_sleep_ms(1)) {
        auto_buffer struct buffer members = { 0 };
        if (read_file(group, CGROUP_PIDS, "cgroup.procs", &members, err) < 0)
            return -1;
        if (members.len == 0)
            return 0;

        const char *cursor = buffer_text(&members);
        for (pid_t pid; (pid = next_member(&cursor));)
            kill(pid, SIGKILL);
        /* Under v1 a frozen process dies only when thawed. */
        if (set_frozen(group, false, err) < 0 || patience_check(patience, err) < 0)
            return error_wrap(err, "kill the sandbox's processes");
    }
}

int cgroup_destroy(const struct cgroup *group, struct error *err)
{
    if (cgroup_kill(group, err) < 0)
        return -1;

    /* The last threads leave the list a moment before they leave the group. */
    struct patience patience = patience_brief();
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        while (*group->dirs[role] && rmdir(group->dirs[role]) < 0 && errno != ENOENT) {
            if (errno != EBUSY || deadline_left_ms(patience.deadline) == 0)
                return error_system(err, "remove cgroup %s", group->dirs[role]);
            clock_sleep_ms(1);
        }
    }
    return 0;
}
