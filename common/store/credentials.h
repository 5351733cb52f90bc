/* What a secret stands for, read on every request: no replica caches a permission. */
#pragma once

#include "store/keys.h"

struct credential {
    const char *secret_id;
    const char *key_id;
    const char *key_name;
    const char *tenant_id;
    const char *tenant_name;
    const char *scopes;       /* joined by commas */
    struct key_limits limits; /* expires_ms is this secret's end, which may come before its key's */
    int64_t max_timeout_s;    /* the tenant's quota, if it binds this key; else 0 */
    const char *ending;       /* NULL while it holds; else "was revoked" or the like */
};

/* These two are ERR_NOT_FOUND for a secret that never was. */
int store_credential_by_hash(struct store *db, struct bytes hash, struct arena *arena,
                             struct credential *out, struct error *err);
int store_credential_by_id(struct store *db, const char *secret_id, struct arena *arena,
                           struct credential *out, struct error *err);

/* Notes that the secret was given a token for the sandbox. Only the first time writes. */
int store_token_holder_add(struct store *db, const char *sandbox_id, const char *secret_id,
                           struct error *err);
/* Those that were, ended or not. */
int store_token_holders(struct store *db, const char *sandbox_id, struct arena *arena,
                        struct credential **out, size_t *count, struct error *err);
