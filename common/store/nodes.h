/* The fleet. */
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
};

/* Adds the node, or updates its credential and addresses. */
int store_node_register(struct store *db, const struct node_record *node, struct error *err);
int store_nodes_list(struct store *db, const char *region, struct arena *arena,
                     struct node_record **out, size_t *count, struct error *err);

int store_node_describe(struct store *db, const char *id, const Control__Inventory *inventory,
                        struct error *err);
/* A heartbeat. `ready_epoch` is 0 while the node's journal is still being read. */
int store_node_seen(struct store *db, const char *id, uint64_t journal_cursor, int64_t ready_epoch,
                    struct error *err);
int store_node_silent(struct store *db, const char *id, struct error *err);

/* A ready node, as placement sees it. */
struct candidate {
    const char *id;
    const char *runtimes; /* joined by commas; the first is the default */
    uint64_t memory_mib;
    uint64_t reserved_mib;
    bool has_artifact;
    bool has_refused;
};

/* The nodes that might take the sandbox which `operation_id` starts. */
int store_node_candidates(struct store *db, int64_t epoch, int64_t operation_id,
                          struct arena *arena, struct candidate **out, size_t *count,
                          struct error *err);
