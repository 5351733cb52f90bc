/* Tools that label sandboxes and clean them up. */
#pragma once

#include "mcp/tool.h"

extern const struct tool metadata_tool, cleanup_tool;
