/* Who is calling, and what they may touch. Every credential comes down to one secret of one key. */
#pragma once

#include "core/scope.h"
#include "store/credentials.h"

/* Zeroed, it is nobody. */
struct caller {
    const char *tenant_id;
    const char *tenant_name;
    const char *key_id; /* these are NULL for a stranger in a sandbox that has no token */
    const char *key_name;
    const char *secret_id;
    const char *via; /* in the audit trail: VIA_KEY, VIA_TOKEN or a grant's subject */
    uint32_t scopes;
    struct key_limits limits;
    int64_t max_timeout_s; /* 0: any */
};

#define VIA_KEY "key"
#define VIA_TOKEN "token"

/* What stands in for a secret, with some of its scopes, and ends with it. */
struct delegation {
    const char *via;
    const char *subject; /* whose revocation also ends it (store/revocations.h), or NULL */
    uint32_t scopes;
};

static inline bool caller_has(const struct caller *caller, enum scope scope)
{
    return caller->scopes & SCOPE_BIT(scope);
}

/* What is revoked when the caller's secret ends, for whatever reason. */
const char *caller_subject(const struct caller *caller, struct arena *arena);

/* ERR_FORBIDDEN unless the caller's limits let it use `scope` on such a sandbox of its tenant. */
int caller_check_sandbox(const struct caller *caller, enum scope scope, const char *name,
                         const char *created_by, struct error *err);
/* Whether it is limited to a part of its tenant. */
bool caller_is_confined(const struct caller *caller);
/* ERR_FORBIDDEN if it is, for an `action` that concerns the whole tenant. */
int caller_check_unconfined(const struct caller *caller, const char *action, struct error *err);
/* For snapshots and keys: ERR_FORBIDDEN if it is confined and did not create `what`. */
int caller_check_made(const struct caller *caller, const char *what, const char *created_by,
                      struct error *err);
/* ERR_FORBIDDEN, naming the difference, if such a key could do anything that the caller cannot. */
int caller_check_covers(const struct caller *caller, uint32_t scopes,
                        const struct key_limits *limits, struct error *err);
