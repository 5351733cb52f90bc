/* The row of code_toolset (mcp/tool.h) that other toolsets share. */
#pragma once

#include "mcp/tool.h"

extern const struct tool execute_code_tool;
