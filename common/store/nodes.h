/* The fleet, as the scheduler sees it. The operator's side is in roster.h. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

struct node_record {
    const char *id;
    const char *region;
    struct bytes credential_hash;
    const char *control_url;
    const char *stream_address;
    uint64_t journal_cursor;
    bool is_removed;
    bool has_doomed_strays;
};

/* Of the removed ones, only those that still have sandboxes. */
int store_nodes_list(struct store *db, const char *region, struct arena *arena,
                     struct node_record **out, size_t *count, struct error *err);

int store_node_describe(struct store *db, const char *id, const Control__Inventory *inventory,
                        struct error *err);
/* A heartbeat, which may cross a removal. `ready_epoch` is 0 while the journal is still read. */
int store_node_seen(struct store *db, const char *id, uint64_t journal_cursor, int64_t ready_epoch,
                    struct error *err);
int store_node_silent(struct store *db, const char *id, const char *problem, bool is_foreign,
                      struct error *err);

/* A ready node, as placement sees it. */
struct candidate {
    const char *id;
    const char *runtimes; /* joined by commas; the first is the default */
    uint64_t memory_mib, reserved_mib;
    uint64_t cpu_count, reserved_cpus;
    uint64_t fitting_gpus, free_fitting_gpus; /* those with enough memory */
    bool has_artifact;
    const char *stand_in; /* else NULL: the node's own build of that built-in template */
    bool can_fetch;       /* the artifact */
    bool has_refused;
    bool is_closed; /* cordoned or draining */
    bool is_busy;   /* with as many starts as it can work on */
};

#define NODE_SAMPLE_SIZE 8

struct node_sample {
    const char *ids[NODE_SAMPLE_SIZE];
    size_t count;
};

/* The nodes that might take the sandbox of `operation_id`. `among` may be NULL, for all. */
int store_node_candidates(struct store *db, int64_t epoch, int64_t operation_id,
                          const struct node_sample *among, struct arena *arena,
                          struct candidate **out, size_t *count, struct error *err);
/*
 * Those that share the storage of the sandbox's node, itself included. With a `runtime`, only those
 * that have the same version of it.
 */
int store_move_candidates(struct store *db, int64_t epoch, const char *sandbox_id,
                          const char *runtime, struct arena *arena, struct candidate **out,
                          size_t *count, struct error *err);
