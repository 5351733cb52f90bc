/* API keys. A key has rights and owns things; a secret proves the key, and rotation replaces it. */
#pragma once

#include "store/page.h"
#include "store/store.h"

/* What narrows a key's scopes. Zeroed, nothing but its tenant's quotas does. */
struct key_limits {
    bool own_only;            /* it uses, changes and deletes only what it created */
    const char *sandbox_name; /* the one sandbox that it reaches */
    int64_t rate_limit;       /* requests a minute */
    int64_t expires_ms;       /* Unix time */
    bool no_quota;
};

struct api_key {
    const char *id;
    const char *tenant_id;
    const char *region;
    const char *name;
    const char *preset; /* NULL if the scopes were given one by one */
    const char *scopes; /* joined by commas */
    struct key_limits limits;
    const char *created_by; /* NULL for a first key */
    int64_t created_us;
    int64_t revoked_ms;
    const char *hint; /* of its newest secret */
};

#define KEY_HINT_LEN 4

struct key_secret {
    const char *id;
    struct bytes hash;
    const char *hint; /* its last characters */
};

/* Inside a transaction. ERR_EXISTS if the secret was ever used. */
int store_key_insert(struct store *db, const struct api_key *key, const struct key_secret *secret,
                     struct error *err);
/* Adds a secret to a locked key. The others end within `overlap_ms`. */
int store_key_rotate(struct store *db, const char *id, const struct key_secret *secret,
                     int64_t overlap_ms, struct error *err);
/* Ends a locked key and its secrets. A NULL id means all of the tenant's. */
int store_keys_revoke(struct store *db, const char *tenant_id, const char *id, struct error *err);
int store_key_set_rate(struct store *db, const char *id, int64_t rate_limit, struct error *err);

/* By id, or by a name that just one unrevoked key has. Locks it until the transaction ends. */
int store_key_lock(struct store *db, const char *tenant_id, const char *id_or_name,
                   struct arena *arena, struct api_key *out, struct error *err);
/* Newest first. With `maker_id`, only that key and those that it created. */
int store_keys_list(struct store *db, const char *tenant_id, const char *maker_id,
                    const struct page *page, struct arena *arena, struct api_key **out,
                    size_t *count, struct error *err);
/* *out is NULL if there is no such key. */
int store_key_name(struct store *db, const char *key_id, struct arena *arena, const char **out,
                   struct error *err);

/* Counts `cost` requests and sets *wait_s to 0, or counts none and says when they would fit. */
int store_key_spend(struct store *db, const char *id, int64_t cost, int64_t rate_limit,
                    int64_t *wait_s, struct error *err);
