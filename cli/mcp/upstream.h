/* One message's trip to the API and back, on a pooled connection. */
#pragma once

#include "mcp/bridge.h"

/* Blocks. An abandoned letter is ERR_CANCELLED. */
int upstream_post(struct bridge *bridge, const struct letter *letter, struct answer *answer,
                  struct error *err);
