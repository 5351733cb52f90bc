/* Runs the tenants' stored cleanup policies over this region. */
#pragma once

#include "scheduler.h"

/* Takes one policy a short way further, so that no round is held up. */
int cleanup_step(struct scheduler *scheduler, struct error *err);
