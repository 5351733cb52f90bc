/*
 * Keeps one call open to each node: a greeting, then polls of its journal. A node gets work only
 * once its journal has been read up to the greeting, and until a poll fails.
 */
#pragma once

#include "scheduler.h"

int liveness_step(struct scheduler *scheduler, struct error *err);
