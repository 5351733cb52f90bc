/* The one tool that only the local server has. */
#pragma once

#include "mcp/bridge.h"

#define HANDOFF_TOOL "handoff_session"

/* Its entry in tools/list. */
json_t *handoff_tool_describe(void);
/* Blocks. The tool's result, or NULL if the letter was abandoned. */
json_t *handoff_tool_call(const struct bridge *bridge, const struct letter *letter);
