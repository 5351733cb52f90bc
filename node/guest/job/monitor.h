/*
 * Enforces the limits on memory and processes. The host's own limits may end the whole sandbox, so
 * the monitor acts first and kills only the job that uses most. It polls, the more often the less
 * room is left, and not at all while the guest is alone.
 */
#pragma once

#include "job/job.h"
#include "job/load.h"

struct monitor {
    struct guest *guest;
    Guest__Limits limits;
    struct timer check;
    int64_t check_cost_ms;
    struct load load;     /* at the last check */
    uint64_t stuck_bytes; /* what the last kill could not free */

    bool halted;             /* they are all stopped */
    uint64_t harmless_tasks; /* the highest count that proved to be within the limit */

    struct tree victim;
    struct sweep sweep;
};

void monitor_init(struct guest *guest);
void monitor_set_limits(struct monitor *monitor, const Guest__Limits *limits);
/* Call when a process has been started. */
void monitor_wake(struct monitor *monitor);

/* How many processes the kernel's OOM killer has ended. */
uint64_t monitor_kernel_kills(void);
/* For a job that died of a SIGKILL which the guest did not send: blames memory if that fits. */
void monitor_explain_kill(struct monitor *monitor, struct job *job);
