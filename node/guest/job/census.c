#include "job/census.h"

#include <ctype.h>
#include <dirent.h>
#include <unistd.h>

#include "base/text.h"
#include "proc.h"

/* Far above any real memory, for the few programs that size themselves by the limit. */
#define MARK_BASE ((uint64_t)1 << 60)
#define PF_EXITING 0x4

/* As numbered in proc(5). */
enum stat_field {
    FIELD_PARENT = 4,
    FIELD_GROUP = 5,
    FIELD_SESSION = 6,
    FIELD_FLAGS = 9,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS = 15,
    FIELD_THREADS = 20,
    FIELD_RESIDENT_PAGES = 24,
    FIELD_RSS_LIMIT = 25,
};

rlim_t process_mark(uint64_t serial)
{
    return MARK_BASE + serial;
}

bool process_parse(pid_t pid, const char *stat, struct process *out)
{
    uint64_t fields[FIELD_RSS_LIMIT + 1];

    /* The name before the state is in parentheses, and may hold more of them. */
    char *cursor = strrchr(stat, ')');
    if (!cursor || strlen(cursor) < strlen(") S"))
        return false;
    char state = cursor[2];
    cursor += strlen(") S");
    for (int field = FIELD_PARENT; field <= FIELD_RSS_LIMIT; field++)
        fields[field] = strtoull(cursor, &cursor, 10);

    uint64_t serial = fields[FIELD_RSS_LIMIT] - MARK_BASE;
    *out = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[FIELD_PARENT],
        .group = (pid_t)fields[FIELD_GROUP],
        .session = (pid_t)fields[FIELD_SESSION],
        .serial = serial < MARK_BASE ? serial : 0,
        .resident_bytes = fields[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize(),
        .cpu_ticks = fields[FIELD_USER_TICKS] + fields[FIELD_SYSTEM_TICKS],
        .threads = (unsigned)MAX(fields[FIELD_THREADS], 1),
        .state = state,
        .is_exiting = state != 'Z' && fields[FIELD_FLAGS] & PF_EXITING,
        /* A process also shows as a zombie when only its first thread has left. */
        .exited = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1,
    };
    /* Kernel threads have no session, and the guest's own zombies are as good as gone. */
    return out->session != 0 && !(out->exited && out->parent == 1);
}

static bool process_read(pid_t pid, struct process *out)
{
    struct proc_text stat;

    return proc_read(&stat, "/proc/%d/stat", pid) && process_parse(pid, stat.text, out);
}

uint64_t process_serial(pid_t pid)
{
    struct process process = { .parent = pid };

    while (!process.serial && process.parent > 1)
        if (!process_read(process.parent, &process))
            return 0;
    return process.serial;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static const struct process *census_find(const struct census *census, pid_t pid)
{
    const struct process key = { .pid = pid };

    if (census->count == 0)
        return NULL;
    return bsearch(&key, census->processes, census->count, sizeof(key), compare_pids);
}

size_t census_estimate(void)
{
    size_t count = 0;

    DIR *proc = opendir("/proc");
    if (!proc)
        return 0;
    for (const struct dirent *entry; (entry = readdir(proc));)
        count += isdigit((unsigned char)entry->d_name[0]) && !text_equal(entry->d_name, "1");
    closedir(proc);
    return count;
}

struct census census_read(void)
{
    struct census census = { 0 };
    size_t capacity = 0;

    DIR *proc = opendir("/proc");
    if (!proc)
        return census;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct process process;
        int64_t pid;

        if (!text_to_int(entry->d_name, &pid) || pid == 1 || !process_read((pid_t)pid, &process))
            continue;
        if (census.count == capacity) {
            capacity = 2 * capacity + 16;
            census.processes = xreallocarray(census.processes, capacity, sizeof(process));
        }
        census.processes[census.count++] = process;
    }
    closedir(proc);
    if (census.count > 0)
        qsort(census.processes, census.count, sizeof(*census.processes), compare_pids);
    return census;
}

/* Children mostly follow their parents, so one pass does nearly all. */
void census_inherit_serials(struct census *census)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < census->count; i++) {
            struct process *process = &census->processes[i];
            const struct process *parent =
                process->serial ? NULL : census_find(census, process->parent);
            if (parent && parent->serial) {
                process->serial = parent->serial;
                changed = true;
            }
        }
    }
}

struct census census_take(void)
{
    struct census census = census_read();

    census_inherit_serials(&census);
    return census;
}

void census_release(struct census *census)
{
    free(census->processes);
    *census = (struct census){ 0 };
}
