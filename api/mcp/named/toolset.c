#include "mcp/named/tools.h"

const struct field named_fields[] = { NAMED_FIELD(struct sandbox_args, true), { 0 } };

const char *named_label(const struct sandbox *sandbox)
{
    return sandbox->name ?: sandbox->id;
}

const char *named_status(const struct sandbox *sandbox)
{
    Control__State state = sandbox->status->state;
    return state == CONTROL__STATE__PAUSED ? "stopped" : sandbox_state_name(state);
}

static const struct tool *const tools[] = {
    &named_list_tool,   &named_create_tool,  &named_start_tool,    &named_stop_tool,
    &named_delete_tool, &enable_tunnel_tool, &disable_tunnel_tool, &get_tunnel_tool,
    &named_exec_tool,   &named_logs_tool,    &named_usage_tool,    NULL,
};

const struct toolset named_toolset = {
    .path = "/mcp/named",
    .instructions =
        "Paddock gives you isolated Linux sandboxes, each under a name of your choice. Create one "
        "with create_sandbox, run commands in its /workspace with exec_command, and share a server "
        "with enable_tunnel. A sandbox is kept, running or stopped, until delete_sandbox.",
    .tools = tools,
};
