/* Tenants, and what they may hold at once. */
#pragma once

#include "store/page.h"
#include "store/store.h"

enum quota {
    QUOTA_RUNNING,
    QUOTA_PAUSED,
    QUOTA_CPUS,
    QUOTA_MEMORY_MIB,
    QUOTA_SNAPSHOT_BYTES,
    QUOTA_GPUS,
    QUOTA_TIMEOUT_S, /* of each sandbox, so nothing is ever held of it */
    QUOTA_COUNT,
};

#define UNLIMITED (-1)

struct amounts {
    int64_t of[QUOTA_COUNT];
};

struct tenant {
    const char *id;
    const char *region;
    const char *name;
    int64_t created_us;
    bool audits_commands;
    struct amounts quotas;
};

/* Without quotas. ERR_EXISTS if the name is taken, also by a deleted tenant. */
int store_tenant_insert(struct store *db, const struct tenant *tenant, struct error *err);
/* Writes the quotas and audits_commands. */
int store_tenant_update(struct store *db, const struct tenant *tenant, struct error *err);
/*
 * In a transaction that has locked nothing yet, not even the tenant. Also deletes its templates.
 * ERR_CONFLICT while it has sandboxes.
 */
int store_tenant_delete(struct store *db, const char *id, struct error *err);

int store_tenant_find(struct store *db, const char *id_or_name, struct arena *arena,
                      struct tenant *out, struct error *err);
/* The same, and holds other writers and checks of its quotas off until the transaction ends. */
int store_tenant_lock(struct store *db, const char *id_or_name, struct arena *arena,
                      struct tenant *out, struct error *err);
/* Newest first. */
int store_tenants_list(struct store *db, const struct page *page, struct arena *arena,
                       struct tenant **out, size_t *count, struct error *err);

/*
 * Returns 1 and locks the sandbox's tenant if quotas bind the key, 0 if none do, or -1. A NULL key
 * stands for the sandbox's creator.
 */
int store_quotas_lock(struct store *db, const char *sandbox_id, const char *key_id,
                      struct arena *arena, struct tenant *out, struct error *err);
/* What the tenant holds, counting what its open operations will add. */
int store_tenant_holdings(struct store *db, const char *id, struct amounts *out, struct error *err);
