/* The longer a node is silent, the more is taken from it: its starts, its queue, its sandboxes. */
#pragma once

#include "scheduler.h"

/* After a roll call. ERR_CANCELLED asks to resign, since a standby may reach what this cannot. */
int silence_step(struct scheduler *scheduler, struct error *err);
