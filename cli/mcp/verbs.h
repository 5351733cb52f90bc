/* The verbs of the local MCP server. */
#pragma once

#include "verb.h"

extern const struct verb verb_mcp_serve, verb_mcp_config;
