/* Tokens, and the nodes that join with them. */
#pragma once

#include "core/call.h"

struct node_token_args {
    const char *region;
    struct maybe_int ttl_s, node_count;
};

struct node_token {
    const char *token, *region;
    int64_t expires_ms;
};

struct join_args {
    const char *token;
    const char *id, *name, *credential, *certificate;
    const char *host;
    struct maybe_int control_port, stream_port;
};

extern const struct action node_token_action, node_join_action;

int node_token_make(struct call *call, const struct node_token_args *args, struct node_token *out,
                    struct error *err);
/* A node that has joined may repeat this without a token, as when its address has changed. */
int node_join(struct call *call, const struct join_args *args, const char **region,
              struct error *err);
