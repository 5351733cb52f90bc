/*
 * One thread that sleeps until a timer runs out or a machine dies, and queues what follows. It
 * never waits for a worker or for the control plane.
 */
#pragma once

#include "agent/sandbox.h"

struct reaper *reaper_new(struct agent *agent, struct error *err);
void reaper_start(struct reaper *reaper);
/* Call once the agent is stopping. Accepts NULL, as does reaper_free. */
void reaper_stop(struct reaper *reaper);
void reaper_free(struct reaper *reaper);

/* With the agent's lock held. */

/* After any change that may bring one of the sandbox's timers forward. */
void reaper_reconsider(struct reaper *reaper, struct sandbox *sandbox);
void reaper_watch(struct reaper *reaper, struct sandbox *sandbox);
void reaper_unwatch(struct reaper *reaper, struct instance *instance);
