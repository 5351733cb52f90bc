/* Cleanups that each region's scheduler repeats. */
#pragma once

#include "base/pairs.h"
#include "store/page.h"
#include "store/store.h"

#define MAX_CLEANUP_POLICIES 100 /* of one tenant */

struct cleanup_tally {
    int64_t killed, spared, overdue;
};

struct cleanup_policy {
    const char *tenant_id;
    const char *name;
    const char *region; /* NULL: all */
    struct pairs owner;
    int64_t every_s;
    const char *created_by;
    /* Only when read. */
    bool is_active; /* its key is still valid */
    int64_t last_run_ms;
    struct cleanup_tally tally; /* of each region's latest run */
};

/* Inside a transaction. Replaces one of that name, which then runs anew. ERR_LIMIT if too many. */
int store_cleanup_policy_put(struct store *db, const struct cleanup_policy *policy,
                             struct error *err);
/* Waits for a round that is acting on it. */
int store_cleanup_policy_delete(struct store *db, const char *tenant_id, const char *name,
                                struct error *err);
/* In order of name. */
int store_cleanup_policies_list(struct store *db, const char *tenant_id, struct arena *arena,
                                struct cleanup_policy **out, size_t *count, struct error *err);

/* A policy's pass over one region, which may take several rounds. */
struct cleanup_run {
    const char *tenant_id, *name, *region;
    struct pairs owner;
    const char *key_id;
    struct position after; /* a NULL id before the first sandbox, and after the last */
    struct cleanup_tally tally;
};

/* Returns 1 with the run that has waited longest, and holds its policy; 0 if none is due; or -1. */
int store_cleanup_run_next(struct store *db, const char *region, struct arena *arena,
                           struct cleanup_run *out, struct error *err);
int store_cleanup_run_save(struct store *db, const struct cleanup_run *run, struct error *err);
