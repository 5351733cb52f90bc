/* The store's insides, for the rest of artifact/. */
#pragma once

#include "artifact/artifact.h"

struct artifact_store {
    char *saved_dir;
    char *drafts_dir; /* also holds what is being deleted; emptied at start */
    char *cache_dir;
};

int artifact_check_id(const char *id, struct error *err);

/* A new, unused path in `drafts_dir`. The caller frees it. */
char *artifact_scratch_path(const struct artifact_store *store);
