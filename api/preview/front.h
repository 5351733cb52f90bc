/* Previews: every request whose Host or headers name a sandbox's port, other than envd's. */
#pragma once

#include "http/router.h"

extern const struct front preview_front;

/* Expose, list, revoke and tunnel, for the REST front. */
extern const struct route port_routes[];
