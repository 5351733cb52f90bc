/* `paddock-node doctor`: what this host can run, why not, and the remedy. */
#pragma once

#include <stdbool.h>

#include "agent/agent.h"

/* Prints every check. Fails if no runtime works here, or something that all of them need does not.
 */
int doctor_run(const struct agent_config *config, bool as_json, struct error *err);
