/* The tools of the named toolset, whose sandboxes are started and stopped like containers. */
#pragma once

#include "mcp/tool.h"

extern const struct tool named_list_tool, named_create_tool, named_start_tool, named_stop_tool;
extern const struct tool named_delete_tool, enable_tunnel_tool, disable_tunnel_tool;
extern const struct tool get_tunnel_tool, named_exec_tool, named_logs_tool, named_usage_tool;

/* The metadata that says what a sandbox was created with. */
#define AGENT_KEY "agent"
#define PORTS_KEY "ports"

/* clang-format off */
#define NAMED_FIELD(args_type, is_required)                                                        \
    { "sandbox", FIELD_TEXT, offsetof(args_type, sandbox_id), "The sandbox's name or id.", "name", \
      .required = (is_required) }
/* clang-format on */

/* For struct sandbox_args. */
extern const struct field named_fields[];

/* Its name, or else its id. */
const char *named_label(const struct sandbox *sandbox);
/* "starting", "running" or "stopped". */
const char *named_status(const struct sandbox *sandbox);

extern const struct shape tunnel_shape[], usage_shape[];
/* To `port`, or if that is 0 to the one that is most likely meant. Returns a tunnel_shape. */
int named_open_tunnel(struct call *call, const struct sandbox *sandbox, uint16_t port, json_t **out,
                      struct error *err);
/* What a running sandbox uses now. NULL if it is not running, or its node does not say. */
json_t *named_usage(struct call *call, const struct sandbox *sandbox);
