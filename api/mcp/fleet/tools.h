/* The tools of the fleet toolset, which name a sandbox by `sandbox_id`. */
#pragma once

#include "mcp/tool.h"

extern const struct tool list_tool, templates_tool, create_tool, get_tool, kill_tool;
extern const struct tool pause_tool, resume_tool, timeout_tool, preview_tool, workspace_tool;
extern const struct tool exec_tool, exec_output_tool, exec_kill_tool;
extern const struct tool read_tool, write_tool, files_list_tool;
extern const struct tool snapshot_tool, snapshots_list_tool, snapshot_delete_tool;
extern const struct tool fork_tool, rollback_tool, metadata_tool, cleanup_tool;

/* clang-format off */
#define SANDBOX_SHAPE                                                                              \
    { "sandbox_id", SHAPE_TEXT }, { "name", SHAPE_TEXT, OPTIONAL }, { "status", SHAPE_TEXT },      \
    { "template", SHAPE_TEXT }, { "runtime", SHAPE_TEXT }, { "type", SHAPE_TEXT },                 \
    { "metadata", SHAPE_MAP }, { "started_at", SHAPE_TEXT }, { "end_at", SHAPE_TEXT, OPTIONAL },   \
    { "on_timeout", SHAPE_TEXT, OPTIONAL }, { "idle_timeout_seconds", SHAPE_INT, OPTIONAL },       \
    { "gpu_count", SHAPE_INT, OPTIONAL }, { "safe_from_node_loss", SHAPE_BOOL, OPTIONAL },         \
    { "end_reason", SHAPE_TEXT, OPTIONAL }, { "unreachable_since", SHAPE_TEXT, OPTIONAL }
/* clang-format on */

extern const struct shape sandbox_shape[];
json_t *view_sandbox(const struct sandbox *sandbox);
