/*
 * Artifacts in the object store that the fleet shares: one bundle each, under the cluster's id and
 * region.
 *
 * A node without a store has a depot too, which holds what is local and can fetch nothing.
 * Functions block unless they say otherwise, and may be called from any thread. A `cancel_fd` is as
 * in instance/instance.h.
 */
#pragma once

#include "artifact/artifact.h"
#include "blob/blob.h"

struct depot;

/* Without `config->url` there is no store. `artifacts` must outlive the depot. */
struct depot *depot_new(const struct blob_config *config, struct artifact_store *artifacts,
                        struct error *err);
void depot_free(struct depot *depot);
/* Equal for nodes that share a store, and empty without one. */
char *depot_describe(const struct blob_config *config, struct arena *arena);
/* Until this is said, the store is out of reach. Does not block. */
void depot_set_folder(struct depot *depot, const char *cluster_id, const char *region);

/* Whether depot_fetch would have to wait for the store. Reads one small file. */
bool depot_must_fetch(struct depot *depot, const char *id);

/*
 * Makes the artifact, and the image below it, local. Callers who want the same one share the
 * download. Without a store it does nothing. Fails as bundle_download does, leaving nothing behind.
 * `damaged_id` then names the one that is not whole in the store, if that is why. `region` is
 * the one that stored them, or empty for the node's.
 */
int depot_fetch(struct depot *depot, const char *region, const char *id, int cancel_fd,
                char damaged_id[ARTIFACT_ID_SIZE], struct error *err);

/*
 * Stores a local artifact, without the image below it. What is stored already is skipped, unless
 * `overwrite`. Gives up with ERR_CANCELLED if the artifact is discarded meanwhile.
 */
int depot_upload(struct depot *depot, const struct artifact *artifact, bool overwrite,
                 int cancel_fd, struct error *err);
int depot_erase(struct depot *depot, const char *id, int cancel_fd, struct error *err);

/* Discards fetched copies that nobody has asked for in `idle_ms`, that no local artifact stands on,
 * and for which `is_in_use` says no. */
int depot_trim(struct depot *depot, int64_t idle_ms,
               bool (*is_in_use)(const char *id, void *context), void *context, struct error *err);
