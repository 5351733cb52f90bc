/* Sandboxes counted rather than listed. */
#pragma once

#include "store/sandboxes.h"

struct tally {
    const char *value; /* of the key that groups; NULL where it is absent */
    int64_t sandboxes, running, paused, ended;
    int64_t kept;       /* of the live ones */
    int64_t cpu_count;  /* of the running ones */
    int64_t memory_mib; /* that they hold */
};

struct summary {
    struct tally total;
    struct tally *groups; /* the largest first */
    size_t group_count;
    int64_t all_group_count; /* with those beyond the limit */
    const char **keys;       /* of the metadata, the most common first */
    size_t key_count;
};

/* Without `group_key` there are no groups. `limit` bounds the groups, and the keys. */
int store_sandboxes_summarize(struct store *db, const struct sandbox_filter *filter,
                              const char *group_key, size_t limit, struct arena *arena,
                              struct summary *out, struct error *err);
