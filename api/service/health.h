/* Whether this API is alive, and whether its region could start a sandbox. */
#pragma once

#include "core/call.h"

extern const struct action health_action, readiness_action;

/* ERR_UNAVAILABLE, naming the part that is missing. */
int health_check_ready(struct call *call, struct error *err);
