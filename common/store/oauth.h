/* OAuth clients, the grants that people gave them, and the grants' tokens. */
#pragma once

#include "store/store.h"

struct oauth_client {
    const char *id;
    const char *name;
    const char *redirect_uris; /* joined by spaces */
    struct bytes secret_hash;  /* empty for a public client */
};

/* Adds or replaces it, and forgets some clients and grants that have expired. */
int store_client_put(struct store *db, const struct oauth_client *client, const char *region,
                     int64_t life_ms, struct error *err);
/* ERR_NOT_FOUND if it is unknown or has expired. */
int store_client_find(struct store *db, const char *id, struct arena *arena,
                      struct oauth_client *out, struct error *err);
int store_client_prolong(struct store *db, const char *id, int64_t life_ms, struct error *err);

struct grant {
    const char *id;
    const char *tenant_id;
    const char *region;
    const char *secret_id;
    const char *client_id;
    const char *client_name;
    const char *redirect_uri;
    const char *audience;
    const char *scopes; /* joined by commas */
    const char *challenge;
    /* Only read. */
    const char *key_id;
    int64_t created_ms, renewed_ms;
};

int store_grant_insert(struct store *db, const struct grant *grant, int64_t life_ms,
                       struct error *err);
/* Prolongs it, and drops its expired tokens. */
int store_grant_renew(struct store *db, const char *id, int64_t life_ms, struct error *err);
/* With its tokens. */
int store_grant_delete(struct store *db, const char *id, struct error *err);
/* Those in use, newest first. `key_id` and `id` narrow the list unless they are NULL. */
int store_grants_list(struct store *db, const char *tenant_id, const char *key_id, const char *id,
                      struct arena *arena, struct grant **out, size_t *count, struct error *err);

struct grant_token {
    struct grant grant;
    const char *kind;
    int64_t spent_ago_ms; /* -1 if it is unspent */
};

/* `kind` is "code", "access" or "refresh". */
int store_token_add(struct store *db, const char *grant_id, const char *kind, struct bytes hash,
                    int64_t life_ms, struct error *err);
/* ERR_NOT_FOUND if it is unknown or has expired. */
int store_token_find(struct store *db, struct bytes hash, struct arena *arena,
                     struct grant_token *out, struct error *err);
/* Holds off others that would spend a token of the same grant, until the transaction ends. */
int store_token_lock(struct store *db, struct bytes hash, struct error *err);
int store_token_spend(struct store *db, struct bytes hash, struct error *err);
