/* MCP over HTTP. */
#pragma once

#include "http/router.h"

extern const struct front mcp_front;
