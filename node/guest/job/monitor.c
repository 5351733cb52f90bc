#include "job/monitor.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/sysinfo.h>

#include "guest.h"
#include "proc.h"
#include "wire/guest.h"

enum {
    CHECK_MIN_MS = 10,
    CHECK_MAX_MS = 200,
    CHECK_SHARE = 10, /* one part in so many */
    STARVED_MAX_MS = 1000,
    /* The fastest growth that one check interval allows for. */
    BYTES_PER_MS = 2 * 1024 * 1024,
    PROCESSES_PER_MS = 2,
    CROWD = 32, /* processes */
    HALT_REST_ROUNDS = 10,
    HALT_MAX_ROUNDS = 500,
    RESCUE_BYTES = 16 * 1024 * 1024,
};

static int compare_serials(const void *a, const void *b)
{
    uint64_t first = ((const struct process *)a)->serial;
    uint64_t second = ((const struct process *)b)->serial;

    return (first > second) - (first < second);
}

/* Returns how much the heaviest job uses. It reorders the census. */
static uint64_t find_heaviest(struct census *census, Guest__Cause cause, uint64_t *serial)
{
    uint64_t most = 0;
    uint64_t sum = 0;

    if (census->count > 0)
        qsort(census->processes, census->count, sizeof(struct process), compare_serials);
    for (size_t i = 0; i < census->count; i++) {
        const struct process *process = &census->processes[i];

        if (i > 0 && process->serial != process[-1].serial)
            sum = 0;
        sum += cause == GUEST__CAUSE__OUT_OF_MEMORY ? process->resident_bytes : process->threads;
        if (sum > most) {
            most = sum;
            *serial = process->serial;
        }
    }
    return most;
}

static char *explain(const Guest__Limits *limits, Guest__Cause cause)
{
    if (cause == GUEST__CAUSE__PROCESS_LIMIT)
        return xasprintf(
            "The command was killed because the sandbox reached its limit of %u "
            "processes and threads.",
            limits->processes);
    if (!limits->memory_bytes)
        return xstrdup("The command was killed because the sandbox ran out of memory.");
    return xasprintf("The command was killed because the sandbox ran out of memory (%" PRIu64
                     " MiB).",
                     limits->memory_bytes / MIB);
}

/* `job` is NULL for processes that belong to none, or to one long forgotten. */
static void blame(struct monitor *monitor, struct job *job, Guest__Cause cause)
{
    auto_free char *message = explain(&monitor->limits, cause);

    if (job)
        job_kill(job, cause, message);
    notices_post(&monitor->guest->notices, cause, job ? job->id : "", message);
}

/* Checks pause until the victim is gone, so that no second job pays for it. */
static void kill_job(struct monitor *monitor, uint64_t serial, Guest__Cause cause)
{
    struct job *job = job_by_serial(&monitor->guest->jobs, serial);

    if (!job || !sweep_is_running(&job->sweep))
        blame(monitor, job, cause);
    monitor->victim = (struct tree){ .serial = serial };
    sweep_start(&monitor->sweep, &monitor->victim);
}

/* The kernel's count includes the guest's threads. Under gVisor the rest is believed, since orphans
 * that a starved guest has yet to reap are in no census but do use up the hard limit. */
static uint64_t count_sandbox_tasks(const struct monitor *monitor, const struct census *census)
{
    struct proc_text own;

    if (!monitor->load.is_gvisor || census->count == 0 || !proc_read(&own, "/proc/self/status"))
        return load_of_census(census).processes;
    return monitor->load.processes - MIN(proc_value(&own, "Threads:"), monitor->load.processes);
}

static bool relieve_processes(struct monitor *monitor)
{
    auto_census struct census census = census_take();
    uint64_t serial = 0;

    if (count_sandbox_tasks(monitor, &census) <= monitor->limits.processes)
        return false;
    find_heaviest(&census, GUEST__CAUSE__PROCESS_LIMIT, &serial);
    kill_job(monitor, serial, GUEST__CAUSE__PROCESS_LIMIT);
    return true;
}

/*
 * Memory that is in no process, such as files in a tmpfs, outlasts a kill. What was left after the
 * last one is tolerated, with some room for the command that will remove those files.
 */
static uint64_t memory_allowed(const struct monitor *monitor)
{
    uint64_t limit = monitor->limits.memory_bytes;

    return MAX(limit, monitor->stuck_bytes + RESCUE_BYTES);
}

static struct load measure(const struct monitor *monitor)
{
    return monitor->limits.own_kernel ? load_of_kernel(monitor->limits.memory_bytes)
                                      : load_of_processes(monitor->limits.memory_bytes);
}

static uint64_t time_to_reach_ms(uint64_t limit, uint64_t used, uint64_t growth_per_ms)
{
    return limit ? (limit - MIN(used, limit)) / growth_per_ms : UINT64_MAX;
}

static bool is_virtual_machine(const struct monitor *monitor)
{
    return monitor->limits.own_kernel && !monitor->load.is_gvisor;
}

/*
 * If the kernel came first and killed the hog, its memory is still being freed when a census no
 * longer shows it, and the heaviest job that is left has done nothing.
 */
static bool is_easing(const struct monitor *monitor, const struct census *census)
{
    for (size_t i = 0; i < census->count; i++)
        if (census->processes[i].is_exiting)
            return true;
    return measure(monitor).memory_bytes <= memory_allowed(monitor);
}

static bool relieve_memory(struct monitor *monitor)
{
    auto_census struct census census = census_take();
    uint64_t serial = 0;

    if (is_virtual_machine(monitor) && is_easing(monitor, &census))
        return false;
    if (find_heaviest(&census, GUEST__CAUSE__OUT_OF_MEMORY, &serial) == 0)
        return false;
    kill_job(monitor, serial, GUEST__CAUSE__OUT_OF_MEMORY);
    return true;
}

/* Nothing that outruns us there can end a virtual machine. And an emulated one on a busy host could
 * spend all its time on checks, so they get only a share of it. */
static uint64_t delay_in_virtual_machine_ms(const struct monitor *monitor)
{
    uint64_t wanted_ms =
        time_to_reach_ms(monitor->limits.memory_bytes, monitor->load.memory_bytes, BYTES_PER_MS);
    uint64_t least_ms = MIN((uint64_t)monitor->check_cost_ms * CHECK_SHARE, STARVED_MAX_MS);

    return MAX(MIN(MAX(wanted_ms, CHECK_MIN_MS), CHECK_MAX_MS), least_ms);
}

static void schedule(struct monitor *monitor)
{
    const Guest__Limits *limits = &monitor->limits;
    const struct load *load = &monitor->load;
    uint64_t delay_ms =
        MIN(time_to_reach_ms(limits->memory_bytes, load->memory_bytes, BYTES_PER_MS),
            time_to_reach_ms(limits->processes, load->processes, PROCESSES_PER_MS));

    if (!monitor->guest->children.any || delay_ms == UINT64_MAX)
        return;
    if (is_virtual_machine(monitor))
        timer_start(&monitor->check, (int64_t)delay_in_virtual_machine_ms(monitor));
    else
        timer_start(&monitor->check, (int64_t)MIN(MAX(delay_ms, CHECK_MIN_MS), CHECK_MAX_MS));
}

/* Under gVisor a fork under way makes a child that misses the signal, so it is sent again until the
 * count rests. */
static void halt_stragglers(void)
{
    struct sysinfo now = { 0 };

    for (int round = 0, resting = 0; round < HALT_MAX_ROUNDS && resting < HALT_REST_ROUNDS;
         round++) {
        unsigned before = now.procs;
        clock_sleep_ms(CHECK_MIN_MS);
        kill(-1, SIGSTOP);
        sysinfo(&now);
        resting = now.procs == before ? resting + 1 : 0;
    }
}

/*
 * Only in a virtual machine can the guest raise its priority. Elsewhere it waits its turn with
 * every process of a fork bomb and a census could take minutes, so the crowd is first stopped in
 * one call.
 */
static void halt_crowd(struct monitor *monitor)
{
    if (is_virtual_machine(monitor) || monitor->halted)
        return;
    monitor->halted = kill(-1, SIGSTOP) == 0;
    if (monitor->load.is_gvisor)
        halt_stragglers();
}

static void release_crowd(struct monitor *monitor)
{
    if (monitor->halted)
        kill(-1, SIGCONT);
    monitor->halted = false;
}

static bool is_overcrowded(const struct monitor *monitor)
{
    struct sysinfo system;
    uint64_t allowed = MAX(monitor->limits.processes, monitor->harmless_tasks);

    if (!monitor->limits.processes)
        return false;
    if (!monitor->limits.own_kernel)
        return census_estimate() > allowed;
    return sysinfo(&system) == 0 && system.procs > allowed;
}

static void on_check(struct timer *timer)
{
    struct monitor *monitor = CONTAINER_OF(timer, struct monitor, check);
    const Guest__Limits *limits = &monitor->limits;

    if (is_overcrowded(monitor))
        halt_crowd(monitor);

    int64_t began_ms = clock_steady_ms();
    struct load load = measure(monitor);
    monitor->check_cost_ms = clock_steady_ms() - began_ms;
    monitor->load = load;
    monitor->stuck_bytes = MIN(monitor->stuck_bytes, load.memory_bytes);
    if (limits->processes && load.processes > limits->processes) {
        if (load.processes > monitor->harmless_tasks) /* it may have grown while being measured */
            halt_crowd(monitor);
        if (relieve_processes(monitor))
            return;
    }
    if (limits->memory_bytes && load.memory_bytes > memory_allowed(monitor)) {
        if (load.processes > CROWD)
            halt_crowd(monitor);
        if (relieve_memory(monitor))
            return;
    }
    monitor->harmless_tasks =
        load.processes > limits->processes ? MAX(monitor->harmless_tasks, load.processes) : 0;
    release_crowd(monitor);
    schedule(monitor);
}

static void on_swept(struct sweep *sweep)
{
    struct monitor *monitor = CONTAINER_OF(sweep, struct monitor, sweep);
    auto_census struct census census = census_take();
    uint64_t in_processes = load_of_census(&census).memory_bytes;

    monitor->load = measure(monitor);
    monitor->stuck_bytes =
        monitor->load.memory_bytes - MIN(in_processes, monitor->load.memory_bytes);
    release_crowd(monitor);
    schedule(monitor);
}

void monitor_init(struct guest *guest)
{
    struct monitor *monitor = &guest->monitor;

    monitor->guest = guest;
    timer_init(&monitor->check, &guest->loop, on_check);
    sweep_init(&monitor->sweep, &guest->loop, on_swept);
}

void monitor_set_limits(struct monitor *monitor, const Guest__Limits *limits)
{
    monitor->limits.memory_bytes = limits->memory_bytes;
    monitor->limits.processes = limits->processes;
    monitor->limits.own_kernel = limits->own_kernel;
    monitor->load = measure(monitor);
    monitor_wake(monitor);
}

void monitor_wake(struct monitor *monitor)
{
    if (!monitor->check.armed && !sweep_is_running(&monitor->sweep))
        schedule(monitor);
}

uint64_t monitor_kernel_kills(void)
{
    struct proc_text counters;

    /* In a container, vmstat counts the kills in every other sandbox too. */
    if (!proc_read(&counters, GUEST_MEMORY_EVENTS))
        proc_read(&counters, "/proc/vmstat");
    return proc_value(&counters, "oom_kill ");
}

void monitor_explain_kill(struct monitor *monitor, struct job *job)
{
    if (monitor_kernel_kills() > job->kernel_kills)
        blame(monitor, job, GUEST__CAUSE__OUT_OF_MEMORY);
}
