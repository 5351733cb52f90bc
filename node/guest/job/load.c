#include "job/load.h"

#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "proc.h"

enum {
    SMALL_CACHE_SHARE = 8,
    LAST_BYTES = 12 * 1024 * 1024,
};

/* A virtual machine's memory is all there is, and its kernel would kill a single process without a
 * word to the job. So the limit counts as reached a little before nothing is left. */
static uint64_t memory_under_linux(const struct proc_text *meminfo, uint64_t limit)
{
    uint64_t available = proc_value(meminfo, "MemAvailable:") * KIB;

    return MAX(limit + LAST_BYTES, available) - available;
}

/* They are the children of process 2, listed with a space after each. */
static uint64_t count_kernel_threads(void)
{
    struct proc_text children;
    uint64_t count = 1;

    proc_read(&children, "/proc/2/task/2/children");
    for (const char *cursor = children.text; *cursor; cursor++)
        count += *cursor == ' ';
    return count;
}

/*
 * gVisor's AnonPages and Cached both include Shmem, which after a checkpoint includes the whole
 * disk. Its sysinfo is true, but counts the file cache and stops at the total. So shared memory
 * outside /dev/shm is believed only when memory is really used up, and not by the cache.
 */
static uint64_t memory_under_gvisor(const struct proc_text *meminfo, const struct sysinfo *system)
{
    uint64_t shared = proc_value(meminfo, "Shmem:") * KIB;
    uint64_t anonymous = MAX(proc_value(meminfo, "AnonPages:") * KIB, shared) - shared;
    uint64_t cache = MAX(proc_value(meminfo, "Cached:") * KIB, shared) - shared;
    struct statvfs shm = { 0 };

    if (system->freeram == 0 && cache < system->totalram / SMALL_CACHE_SHARE)
        return anonymous + shared;
    statvfs("/dev/shm", &shm);
    return anonymous + MIN((shm.f_blocks - shm.f_bfree) * shm.f_frsize, shared);
}

struct load load_of_kernel(uint64_t memory_limit)
{
    struct sysinfo system = { 0 };
    struct proc_text meminfo;

    sysinfo(&system);
    proc_read(&meminfo, "/proc/meminfo");
    if (!strstr(meminfo.text, "SUnreclaim:"))
        return (struct load){ memory_under_gvisor(&meminfo, &system), system.procs,
                              .is_gvisor = true };

    uint64_t kernel_threads = count_kernel_threads();
    return (struct load){ memory_under_linux(&meminfo, memory_limit),
                          MAX(system.procs, kernel_threads) - kernel_threads };
}

/* Pages that forks share count once, if the kernel lets us see that. */
static uint64_t private_bytes(pid_t pid)
{
    struct proc_text file;

    if (proc_read(&file, "/proc/%d/smaps_rollup", pid))
        return (proc_value(&file, "Pss_Anon:") + proc_value(&file, "Pss_Shmem:")) * KIB;
    proc_read(&file, "/proc/%d/status", pid);
    return proc_value(&file, "RssAnon:") * KIB;
}

struct load load_of_census(const struct census *census)
{
    struct load load = { 0 };

    for (size_t i = 0; i < census->count; i++) {
        load.memory_bytes += census->processes[i].resident_bytes;
        load.processes += census->processes[i].threads;
    }
    return load;
}

struct load load_of_processes(uint64_t memory_limit)
{
    auto_census struct census census = census_take();
    struct load load = load_of_census(&census);

    /* The resident size is cheap to read but too high, so it only says when to look closer. */
    if (memory_limit && load.memory_bytes > memory_limit) {
        load.memory_bytes = 0;
        for (size_t i = 0; i < census.count; i++)
            load.memory_bytes += private_bytes(census.processes[i].pid);
    }
    return load;
}
