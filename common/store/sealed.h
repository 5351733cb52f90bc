/* Sandboxes' encrypted settings, for a search that SQL cannot make. */
#pragma once

#include "store/store.h"

struct sealed_sandbox {
    const char *id;
    struct bytes sealed_config;
    const char *secret_id; /* that was given a token for it */
};

/* The live ones of all tenants and regions, newest first, once for each holder of a token. */
int store_sandboxes_sealed(struct store *db, size_t limit, struct arena *arena,
                           struct sealed_sandbox **out, size_t *count, struct error *err);
