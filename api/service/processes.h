/* What runs in a sandbox, and on which ports it listens, in its guest's own words. */
#pragma once

#include "guest.pb-c.h"
#include "service/sandbox.h"

extern const struct action sandbox_processes_action;

/* Neither wakes the sandbox nor counts as activity. In the call's arena; NULL on failure. */
const Guest__ProcessList *sandbox_processes(struct call *call, const struct sandbox_args *args,
                                            struct error *err);
/* "running", "sleeping", "waiting", "stopped", "zombie" or "unknown". */
const char *process_state_name(const Guest__Process *process);
