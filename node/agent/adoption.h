/* Takes over from an earlier agent, however that ended. */
#pragma once

#include "agent/sandbox.h"

/*
 * Fills the table from the records, settles the sandboxes whose machines have died meanwhile, and
 * removes every instance and pause image that no record names. Call it before any task can run.
 */
int adoption_run(struct agent *agent, struct error *err);

/* The part that involves guests, and so is left to the workers. */
void adoption_follow_up(struct agent *agent);
