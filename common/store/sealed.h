/* Sandboxes' encrypted settings, for a search that SQL cannot make. */
#pragma once

#include "store/store.h"

struct sealed_sandbox {
    const char *id;
    struct bytes sealed_config;
};

/* The live ones of all tenants, newest first. */
int store_sandboxes_sealed(struct store *db, const char *region, size_t limit, struct arena *arena,
                           struct sealed_sandbox **out, size_t *count, struct error *err);
