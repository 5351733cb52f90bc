/* The tools of the fleet toolset, which name a sandbox by `sandbox_id`. */
#pragma once

#include "mcp/tool.h"

extern const struct tool list_tool, templates_tool, create_tool, kill_tool;
extern const struct tool exec_tool, exec_output_tool;
extern const struct tool read_tool, write_tool;
