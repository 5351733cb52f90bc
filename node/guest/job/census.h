/*
 * The sandbox's processes, and the job that each belongs to. Thread-safe.
 *
 * Not every runtime has cgroups inside, a session is left by setsid, and a subreaper per job would
 * add a process to every command. So each job has a serial number, which its processes carry as a
 * mark in their soft RLIMIT_RSS. No kernel enforces that limit, it survives fork, exec, setsid and
 * setuid, and /proc/PID/stat shows it. A process that resets it, as pam_limits may, is still known
 * by its ancestors, group and session. One that also sheds those counts as belonging to no job.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/memory.h"

struct process {
    pid_t pid, parent, group, session;
    uint64_t serial; /* 0: no job's */
    uint64_t resident_bytes;
    uint64_t cpu_ticks;
    unsigned threads;
    char state;
    bool is_exiting; /* it may hold memory that no longer shows as its own. Never under gVisor */
    bool exited;
};

#define auto_census __attribute__((cleanup(census_release)))

/* Every process but the guest, by pid. */
struct census {
    struct process *processes;
    size_t count;
};

rlim_t process_mark(uint64_t serial);
/* From /proc/PID/stat. False if that is no such text, or of a process that a census leaves out. */
bool process_parse(pid_t pid, const char *stat, struct process *out);
/* Its own or its nearest ancestor's. 0 if the process is gone or belongs to no job. */
uint64_t process_serial(pid_t pid);

/* How many processes a census would find, at a small part of its cost. */
size_t census_estimate(void);
/* The next two in turn. */
struct census census_take(void);
/* Each process has only the serial of its own mark. */
struct census census_read(void);
/* Gives those without a serial their parent's. */
void census_inherit_serials(struct census *census);
void census_release(struct census *census);
