/* What the node has, in the scheduler's terms. The messages live in `arena`. */
#pragma once

#include "agent/sandbox.h"

/* Blocks on the image cache, and takes the agent's lock. */
Control__Inventory *inventory_take(struct agent *agent, struct arena *arena, struct error *err);
/* Whether the scheduler should ask for it again. Takes the agent's lock. */
bool inventory_has_changed(struct agent *agent);

Control__Artifact *inventory_artifact(const struct artifact *artifact, struct arena *arena);
