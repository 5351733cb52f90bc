/* The fleet, as operators see and change it. */
#pragma once

#include "store/nodes.h"

/* Adds a node of the API's own machine, or updates its credential and addresses. */
int store_node_register(struct store *db, const struct node_record *node, struct error *err);

int store_node_token_add(struct store *db, struct bytes hash, const char *region, int64_t life_ms,
                         int64_t node_count, int64_t *expires_ms, struct error *err);
/* Counts one node against it, and gives its region. ERR_NOT_FOUND if unknown, used or expired. */
int store_node_token_spend(struct store *db, struct bytes hash, struct arena *arena,
                           const char **region, struct error *err);
/* The region of a node that is not removed and has this credential, or ERR_NOT_FOUND. */
int store_node_recognise(struct store *db, const struct node_record *node, struct arena *arena,
                         const char **region, struct error *err);
/*
 * Adds the node, or updates one that has the same credential and region: ERR_CONFLICT otherwise.
 * ERR_EXISTS if another has the name.
 */
int store_node_enrol(struct store *db, const struct node_record *node, const char *name,
                     struct error *err);

struct node_report {
    const char *id, *name, *region;
    const char *state;   /* active, cordoned, draining or drained */
    const char *health;  /* joining, ready, unreachable, lost or quarantined */
    const char *problem; /* or NULL */
    const char *software, *control_url;
    const char *runtimes, *templates; /* joined by commas */
    int64_t cpu_count, memory_mib, reserved_cpus, reserved_mib;
    int64_t gpu_count, reserved_gpus;
    int64_t running, paused, unmovable, quarantined;
    int64_t sole_copies; /* tenants' templates and snapshots that its store lacks */
    int64_t joined_ms, seen_ms, silent_ms, drain_started_ms; /* 0: never */
};

/* By region and name. Both filters may be NULL. Removed nodes are left out. */
int store_nodes_report(struct store *db, const char *region, const char *id_or_name,
                       struct arena *arena, struct node_report **out, size_t *count,
                       struct error *err);

struct resident {
    const char *sandbox_id;
    const char *tenant; /* its name; NULL for a quarantined sandbox */
    const char *state;
    int64_t memory_mib;
    const char *cannot_move; /* why, or NULL */
};

int store_node_residents(struct store *db, const char *id, struct arena *arena,
                         struct resident **out, size_t *count, struct error *err);

/* These three need a transaction, and hold up the node's scheduler until that ends. */

/* `state` is active, cordoned or draining. */
int store_node_set_state(struct store *db, const char *id, const char *state, struct error *err);
/* Revokes its credential. The scheduler then ends whatever is left on it. */
int store_node_remove(struct store *db, const char *id, struct error *err);
/* Has the scheduler kill its quarantined sandboxes. */
int store_node_doom_quarantined(struct store *db, const char *id, struct error *err);
