#include "mcp/bound/tools.h"
#include "service/binding.h"
#include "service/workspace.h"

int bound_find(struct call *call, struct sandbox *out, struct error *err)
{
    const char *name = tool_client(call)->sandbox_name;
    if (workspace_find(call, name, out, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;
    tool_advise(call, "Call create_sandbox, which needs no arguments.");
    struct sandbox former;
    int found = binding_find_former(call, name, &former, err);
    if (found < 0)
        return -1;
    if (found && *former.status->end_reason)
        return error_set(err, ERR_NOT_FOUND,
                         "the sandbox '%s' has ended (%s), and its files are gone", name,
                         former.status->end_reason);
    return error_set(err, ERR_NOT_FOUND,
                     "no sandbox is bound to this connection: '%s' does not exist", name);
}

int bound_enter(struct call *call, struct sandbox *out, struct error *err)
{
    if (bound_find(call, out, err) < 0 ||
        (caller_has(&call->caller, SCOPE_EXEC) && binding_guard_ports(call, out, err) < 0))
        return -1;
    return workspace_rouse(call, out, err);
}

static const struct tool *const tools[] = {
    &bound_get_tool,
    &bound_create_tool,
    &bound_exec_tool,
    &fs_read_tool,
    &fs_write_tool,
    &fs_list_tool,
    &process_start_tool,
    &process_get_tool,
    &process_logs_tool,
    &process_kill_tool,
    &bound_pause_tool,
    &bound_resume_tool,
    &bound_keepalive_tool,
    &bound_timeout_tool,
    &bound_snapshot_tool,
    &bound_snapshots_tool,
    &bound_rollback_tool,
    &expose_port_tool,
    &list_ports_tool,
    &revoke_port_tool,
    &bound_metrics_tool,
    &bound_delete_tool,
    NULL,
};

const struct toolset bound_toolset = {
    .path = "/mcp/sandbox",
    .instructions =
        "These tools act on one isolated Linux sandbox, which this connection names. If it does "
        "not exist yet, call create_sandbox. It pauses when idle and wakes when used. Keep your "
        "work in /workspace. Call create_snapshot before a risky step, and rollback_sandbox to "
        "undo it.",
    .tools = tools,
};
