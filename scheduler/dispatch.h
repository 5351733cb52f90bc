/* Runs operations: places new sandboxes, sends orders, and records what came of them. */
#pragma once

#include "scheduler.h"

int dispatch_step(struct scheduler *scheduler, struct error *err);

/* Ends a sandbox of which its node knows nothing. */
int dispatch_declare_lost(struct scheduler *scheduler, const char *sandbox_id, struct error *err);
/* The scheduler's own verdict, for a sandbox that no node will report on. */
int dispatch_declare_ended(struct scheduler *scheduler, const char *sandbox_id, const char *reason,
                           const char *detail, struct error *err);
