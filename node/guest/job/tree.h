/*
 * Which processes belong to a job.
 *
 * Not every runtime has cgroups inside, a session is left by setsid, and a subreaper per job would
 * add a process to every command. So each job has a serial number, which its processes carry as a
 * mark in their soft RLIMIT_RSS. No kernel enforces that limit, it survives fork, exec, setsid and
 * setuid, and /proc/PID/stat shows it. A process that resets it, as pam_limits may, is still known
 * by its ancestors, group and session. One that also sheds those counts as belonging to no job.
 */
#pragma once

#include <sys/resource.h>

#include "loop.h"

struct process {
    pid_t pid, parent, group, session;
    uint64_t serial; /* 0: no job's */
    uint64_t resident_bytes;
    uint64_t cpu_ticks;
    unsigned threads;
    char state;
    bool exited;
};

#define auto_census __attribute__((cleanup(census_release)))

/* Every process but the guest, by pid. */
struct census {
    struct process *processes;
    size_t count;
};

struct tree {
    uint64_t serial;
    pid_t leader; /* of the job's group; 0 once it is reaped, as its pid may be used again */
};

/* Kills a tree, in as many rounds as it takes. */
struct sweep {
    struct timer round;
    const struct tree *tree;
    int64_t give_up;
    size_t survivors; /* after the last round */
    void (*done)(struct sweep *sweep);
};

rlim_t tree_mark(uint64_t serial);
/* 0 if the process is gone or belongs to no job. */
uint64_t tree_serial_of(pid_t pid);

/* How many processes a census would find, at a small part of its cost. */
size_t census_estimate(void);
struct census census_take(void);
void census_release(struct census *census);

/* Signals each live process once, and returns how many there were. */
size_t tree_signal(const struct tree *tree, int number);

void sweep_init(struct sweep *sweep, struct loop *loop, void (*done)(struct sweep *));
/* Borrows `tree` until `done`, which is never called from within. */
void sweep_start(struct sweep *sweep, const struct tree *tree);

static inline bool sweep_is_running(const struct sweep *sweep)
{
    return sweep->round.armed;
}
