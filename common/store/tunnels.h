/* Sandboxes' public URLs, and the leases of the APIs that relay them. */
#pragma once

#include "store/store.h"

struct tunnel_row {
    const char *sandbox_id;
    uint16_t port;
    const char *slug;
    bool is_relayed;
    const char *relay_url, *relay_fault; /* of a relay that is kept now; either may be NULL */
};

/* Leaves a tunnel that the sandbox already has as it is. */
int store_tunnel_add(struct store *db, const struct tunnel_row *tunnel, struct error *err);
/* These two return 1, 0 if there is none, or -1. A `port` of 0 is any. */
int store_tunnel_find(struct store *db, const char *sandbox_id, struct arena *arena,
                      struct tunnel_row *out, struct error *err);
int store_tunnel_delete(struct store *db, const char *sandbox_id, uint16_t port,
                        struct arena *arena, struct tunnel_row *out, struct error *err);
/* How many the tenant has relayed for other sandboxes, or -1. */
int store_relays_count(struct store *db, const char *tenant_id, const char *but_sandbox_id,
                       struct error *err);

/* Renews the keeper's leases, takes those that are free, and returns the slugs of all. */
int store_relays_keep(struct store *db, const char *region, const char *keeper, int64_t lease_ms,
                      struct arena *arena, const char ***slugs, size_t *count, struct error *err);
/* Records the tunnel's `relay_url` and `relay_fault`. */
int store_relay_report(struct store *db, const char *keeper, const struct tunnel_row *tunnel,
                       struct error *err);
