/* A snapshot or pause image in the making: a folder that becomes an artifact in one step, or never.
 * Blocks on the disk. A draft belongs to one thread. */
#pragma once

#include "artifact/artifact.h"

/* Files whose names start so are of no use without saved memory; a disk-only copy drops them. */
#define ARTIFACT_MEMORY_PREFIX "memory"

#define auto_draft __attribute__((cleanup(draft_release)))

struct draft {
    struct artifact_store *store;
    char id[ARTIFACT_ID_SIZE];
    char *dir; /* put plain files here */
};

/* ERR_EXISTS if the artifact does. */
int draft_begin(struct artifact_store *store, const char *id, struct draft *out, struct error *err);

/* Flushes the files and publishes them. Without a `template_id`, `saved` describes an image. */
struct artifact *draft_commit(struct draft *draft, const struct artifact *saved, struct error *err);

/* The same for files that are on disk already, with their manifest. */
struct artifact *draft_publish(struct draft *draft, struct error *err);

/* Removes the folder unless it was published. Accepts a zeroed draft. */
void draft_release(struct draft *draft);
