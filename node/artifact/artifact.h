/* Templates, snapshots and pause images: a folder of immutable files named by a manifest.
 *
 * Templates lie in the image cache, which clusters share and the node only reads. Snapshots,
 * pause images and imported images lie in the node's own folder. An instance that has started no
 * longer needs the first two, so either may be discarded while instances made from it run.
 *
 * Every function blocks on the disk and may be called from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define ARTIFACT_FORMAT 1
#define ARTIFACT_ID_SIZE 64 /* ids are [a-z0-9_-]+ */

struct resources {
    uint32_t cpu_count;
    uint32_t max_processes;
    uint64_t memory_mib;
    uint64_t disk_mib;
};

/* Strings are never NULL; an empty one means "not set". */
struct artifact {
    char id[ARTIFACT_ID_SIZE];
    uint32_t format;
    char *dir;
    char *template_id; /* whose read-only root it stands on; a template's own id */
    char *runtime;     /* empty: runs on any */

    /* Of a template. */
    char *name; /* set by artifact_list_templates only */
    char *description;
    char *root; /* file name of the erofs image in `dir` */
    char *user;
    char *workdir;
    char *type;
    char **env; /* NAME=value */
    size_t env_count;
    uint32_t gpu_count;

    /* Of a snapshot or pause image. */
    bool is_saved;
    bool has_memory;
    char *runtime_version;
    char *guest_secret;         /* what the saved guest expects to be greeted with */
    struct resources resources; /* of the machine that was saved */

    uint64_t size_bytes; /* what its files take on disk */
    struct arena arena;  /* holds the strings */
};

struct artifact_store;

/* Creates `node_dir`/artifacts and removes drafts that a crash left there. */
struct artifact_store *artifact_store_new(const char *node_dir, const char *cache_dir,
                                          struct error *err);
void artifact_store_free(struct artifact_store *store);

/* ERR_NOT_FOUND if there is none; ERR_INVALID for a malformed id; ERR_CONFLICT for a manifest that
 * is damaged or of a newer format, whose files are left alone. */
struct artifact *artifact_load(struct artifact_store *store, const char *id, struct error *err);
void artifact_free(struct artifact *artifact);
void artifact_release(struct artifact **artifact);
#define auto_artifact __attribute__((cleanup(artifact_release)))

struct artifact_list {
    struct artifact **items;
    size_t count;
};

/* Both are sorted by name or id, and log and leave out what they cannot read. */
int artifact_list_templates(struct artifact_store *store, struct artifact_list *out,
                            struct error *err);
int artifact_list_saved(struct artifact_store *store, struct artifact_list *out, struct error *err);
void artifact_list_clear(struct artifact_list *list);

/* Changes whenever a template is added, replaced or removed. Costs one stat. */
uint64_t artifact_templates_stamp(struct artifact_store *store);

/* Makes a snapshot of a pause image, sharing its files. Durable on return. ERR_EXISTS if `new_id`
 * exists. The copy has memory only if the source has it and `with_memory` is set. */
struct artifact *artifact_copy(struct artifact_store *store, const char *id, const char *new_id,
                               bool with_memory, struct error *err);

/* Deletes a snapshot or pause image, never a template. Succeeds when it is already gone. */
int artifact_discard(struct artifact_store *store, const char *id, struct error *err);
