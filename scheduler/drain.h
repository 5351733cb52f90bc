/* Empties the nodes that an operator drains. */
#pragma once

#include "scheduler.h"

/* Runs inside a round. */
int drain_step(struct scheduler *scheduler, struct error *err);
