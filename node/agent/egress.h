/* A sandbox's egress policy. The record decides, and the network follows it. */
#pragma once

#include "agent/sandbox.h"

/* Replaces the record's borrowed policy with the sandbox's own copy. Hold the agent's lock. */
void sandbox_keep_egress(struct sandbox *sandbox);
/* Makes the network enforce the record's policy. Logs a failure, which leaves the link closed. */
void sandbox_restore_egress(struct sandbox *sandbox);

/* A network_denial_fn that writes to the sandbox's log. */
void agent_note_denial(void *agent, const char *instance_id, const char *message);
