/* The cluster's identity, and which scheduler leads each region. */
#pragma once

#include "store/store.h"

struct cluster {
    const char *id;
    struct bytes ticket_key;
};

/* Does nothing if the cluster has an identity already. */
int store_cluster_create(struct store *db, const struct cluster *cluster, struct error *err);
/* ERR_NOT_FOUND before bootstrap. */
int store_cluster_get(struct store *db, struct arena *arena, struct cluster *out,
                      struct error *err);

/* Returns 1, 0 or -1. Takes no lock, so a standby that asks does not hold the leader up. */
int store_lease_is_held(struct store *db, const char *region, struct error *err);
/* Sets *epoch to a new epoch if the lease was free, and to 0 if another scheduler holds it. */
int store_lease_take(struct store *db, const char *region, int64_t life_ms, int64_t *epoch,
                     struct error *err);
/*
 * ERR_CONFLICT if the lease has passed to another. It locks the row, so as the first statement of a
 * transaction it fences all the rest.
 */
int store_lease_renew(struct store *db, const char *region, int64_t epoch, int64_t life_ms,
                      struct error *err);

struct readiness {
    bool has_scheduler;
    bool has_node;
    bool has_template;
};

int store_readiness(struct store *db, const char *region, struct readiness *out, struct error *err);

/* Every region that has had a scheduler or a node. */
int store_regions_list(struct store *db, struct arena *arena, const char ***out, size_t *count,
                       struct error *err);
/* Returns 1 if nodes of the two use the same object store, 0 if not, or -1. */
int store_regions_share_storage(struct store *db, const char *one, const char *other,
                                struct error *err);
