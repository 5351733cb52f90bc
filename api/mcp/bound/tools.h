/*
 * The tools of the bound toolset, which act on the one sandbox that the connection names. No result
 * may show an egress policy, a credential or another sandbox.
 */
#pragma once

#include "mcp/tool.h"

extern const struct tool bound_get_tool, bound_create_tool, bound_delete_tool, bound_pause_tool;
extern const struct tool bound_resume_tool, bound_keepalive_tool, bound_timeout_tool;
extern const struct tool bound_exec_tool, process_start_tool, process_get_tool, process_logs_tool;
extern const struct tool process_kill_tool, fs_read_tool, fs_write_tool, fs_list_tool;
extern const struct tool bound_snapshot_tool, bound_snapshots_tool, bound_rollback_tool;
extern const struct tool expose_port_tool, list_ports_tool, revoke_port_tool, bound_metrics_tool;

/* The connection's sandbox, in whatever state. */
int bound_find(struct call *call, struct sandbox *out, struct error *err);
/* The same, running, and with only exposed ports in reach. */
int bound_enter(struct call *call, struct sandbox *out, struct error *err);

extern const struct shape phase_shape[];
json_t *view_phase(const struct sandbox *sandbox);
