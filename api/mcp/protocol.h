/*
 * MCP's JSON-RPC, without sessions, in both eras: the legacy one that begins with `initialize`,
 * and the modern one (2026-07-28), in which every request describes itself.
 */
#pragma once

#include "mcp/tool.h"

/* What the HTTP headers say. A text is NULL if its header is absent. */
struct mcp_headers {
    const char *protocol_version;
    const char *method;
    const char *name;
    uint32_t token_scopes; /* that an OAuth client asked for; all of them for a key */
};

struct mcp_answer {
    unsigned http_status;
    json_t *body;             /* a new reference; NULL if there is nothing to say */
    enum scope missing_scope; /* with 403: what the client could sign in again for */
};

struct mcp_answer mcp_answer(struct call *call, const struct toolset *toolset,
                             struct mcp_headers headers, struct bytes body);

/* A JSON-RPC response for a request that was refused before it was read. */
json_t *mcp_refusal(const struct error *err);
