/* The two ways in which a client reaches the local MCP server. */
#pragma once

#include "mcp/bridge.h"

/* One message a line. Returns once stdin has ended and every request is answered. */
int transport_serve_stdio(struct bridge *bridge, struct error *err);
/* Streamable HTTP on loopback, for clients with the bridge's own key. Returns only on failure. */
int transport_serve_http(struct bridge *bridge, int port, struct error *err);
