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
    const char *sender;    /* all that tells this client from others with its credential */
    struct tool_client client;
};

struct mcp_answer {
    unsigned http_status;
    json_t *body;             /* a new reference; NULL if there is nothing to say */
    enum scope missing_scope; /* with 403: what the client could sign in again for */
};

struct mcp_request {
    const struct toolset *toolset;
    struct mcp_headers headers;

    /* The rest is set by mcp_read. */
    json_t *input;
    bool runs_tools;
    bool hang_up_cancels;
    const char *handle;     /* by which a notification may cancel it, or NULL */
    json_t *progress_token; /* or NULL */
};

/* Parses the body and counts it against the rate limit. False, with a refusal, if either fails. */
bool mcp_read(struct call *call, struct bytes body, struct mcp_request *request,
              struct mcp_answer *refusal);
/* A request that `runs_tools` may block for long, and needs an errand. */
struct mcp_answer mcp_answer(const struct mcp_request *request, struct call *call,
                             struct errand *errand);

/* The notification for a request that has a progress token. `message` may be empty. */
json_t *mcp_progress(const struct mcp_request *request, int64_t count, const char *message);
/* The response to a cancelled request, for when HTTP needs one. */
json_t *mcp_cancellation(const struct mcp_request *request);

/* A JSON-RPC response for a request that was refused before it was read. */
json_t *mcp_refusal(const struct error *err);
