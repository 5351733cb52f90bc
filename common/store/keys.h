/* Tenants and their API keys. */
#pragma once

#include "store/store.h"

struct api_key {
    const char *id;
    const char *tenant_id;
    const char *tenant_name;
    const char *region;
    const char *name;
    const char *scopes; /* joined by commas */
};

/* Makes the tenant named key->tenant_name and the key, each unless it exists. */
int store_key_ensure(struct store *db, const struct api_key *key, struct bytes hash,
                     struct error *err);
/* ERR_NOT_FOUND for an unknown hash. */
int store_key_find(struct store *db, struct bytes hash, struct arena *arena, struct api_key *out,
                   struct error *err);
