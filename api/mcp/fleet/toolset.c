#include "code/tools.h"
#include "mcp/fleet/tools.h"

/* A read-only tool comes first, since some checkers call the first one blindly. */
static const struct tool *const tools[] = {
    &list_tool,
    &templates_tool,
    &create_tool,
    &workspace_tool,
    &get_tool,
    &exec_tool,
    &exec_output_tool,
    &exec_kill_tool,
    &read_tool,
    &write_tool,
    &files_list_tool,
    &preview_tool,
    &pause_tool,
    &resume_tool,
    &timeout_tool,
    &metadata_tool,
    &snapshot_tool,
    &snapshots_list_tool,
    &snapshot_delete_tool,
    &fork_tool,
    &rollback_tool,
    &execute_code_tool,
    &kill_tool,
    &cleanup_tool,
    NULL,
};

const struct toolset fleet_toolset = {
    .path = "/mcp",
    .instructions =
        "Paddock gives you isolated Linux sandboxes. Create one with sandbox_create, run shell "
        "commands in it with sandbox_exec, and keep your work in /workspace. Label each sandbox "
        "with metadata that says who owns it and why, and end it with sandbox_kill when the task "
        "is done.",
    .tools = tools,
};
