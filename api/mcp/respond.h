/* An MCP request's answer over HTTP: one JSON body if it comes soon, else an event stream. */
#pragma once

#include "http/reply.h"
#include "mcp/protocol.h"

/* `request` has its toolset and headers, and lives in req's arena. */
int mcp_respond(struct request *req, struct mcp_request *request, struct error *err);
