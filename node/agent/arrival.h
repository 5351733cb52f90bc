/* What comes before an order whose sandbox, or whose artifact, is from another node. */
#pragma once

#include "agent/sandbox.h"

/* Whether task_make_ready may take long. With the agent's lock held; reads a small file. */
bool task_awaits_arrival(const struct task *task);

/* These two are for an order under way, without the lock. A failure is not the order's outcome. */

/* Takes the sandbox in if the order brings it along. On failure the node is as it was. */
int task_take_arrival(struct task *task, struct error *err);
/* Fetches what the order is about to read, and lands a sandbox that is in transit. */
int task_make_ready(struct task *task, struct error *err);

/* depot_fetch, failing in a way that lets the scheduler try elsewhere and mend the store. */
int arrival_fetch(struct agent *agent, const char *region, const char *artifact_id, int cancel_fd,
                  Control__Reply *reply, struct arena *arena, struct error *err);
