/* Making and ending API keys. No key gets or reveals a secret that can do more than its own. */
#pragma once

#include "core/call.h"
#include "service/paging.h"

#define DEFAULT_RATE_LIMIT 600

struct key_create_args {
    const char *tenant;
    const char *name;
    struct maybe_int preset;
    struct texts scopes;
    struct maybe_bool own_only;
    const char *sandbox_name;
    struct maybe_int rate_limit;
    struct maybe_int expires_ms, lifetime_s;
};

struct key_args {
    const char *tenant;
    const char *key; /* its id or name */
    struct maybe_int overlap_s;
    struct maybe_int rate_limit;
};

struct key_list_args {
    const char *tenant;
    struct page_args page;
};

struct issued_key {
    struct api_key key;
    const char *secret; /* is stored nowhere */
};

struct key_list {
    struct api_key *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

extern const struct action key_create_action, key_list_action, key_update_action;
extern const struct action key_rotate_action, key_revoke_action;

int key_create(struct call *call, const struct key_create_args *args, struct issued_key *out,
               struct error *err);
/* A new secret for the same key, which keeps what it owns. The old ones last for the overlap. */
int key_rotate(struct call *call, const struct key_args *args, struct issued_key *out,
               struct error *err);
int key_update(struct call *call, const struct key_args *args, struct api_key *out,
               struct error *err);
/* Also ends its streams, sandbox tokens and grants, but not its sandboxes or the keys it made. */
int key_revoke(struct call *call, const struct key_args *args, struct error *err);
int key_list(struct call *call, const struct key_list_args *args, struct key_list *out,
             struct error *err);

/* "active", "expired" or "revoked". */
const char *key_state(const struct api_key *key);
