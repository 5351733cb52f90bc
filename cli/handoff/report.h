/* Telling a person or a program how a turn stands. */
#pragma once

#include "handoff/turn.h"

/* Prints the turn as it goes on, and ends the call with the agent's exit status. */
int report_turn(struct call *call, const struct remote *remote, struct error *err);
/* For one that has just begun: waits a moment, in case it fails at once, and says what comes next.
 */
int report_start(struct call *call, const struct remote *remote, const char *warning,
                 struct error *err);
