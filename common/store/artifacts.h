/* Artifacts, which nodes hold them, and when they may go. */
#pragma once

#include "store/sandboxes.h"

/* Makes the node's copies of images, and the built-in templates, what its inventory says. */
int store_images_sync(struct store *db, const char *region, const char *node_id,
                      const Control__Inventory *inventory, struct error *err);

/* Written before the node is asked, so that a snapshot which nobody waits for is collected too. */
int store_snapshot_expect(struct store *db, const char *id, const struct sandbox *source,
                          struct bytes sealed_config, struct error *err);
int store_snapshot_made(struct store *db, const char *id, const char *node_id,
                        const Control__Artifact *artifact, struct error *err);

struct artifact_copy {
    const char *artifact_id;
    const char *node_id;
};

/* The node has used the artifact, and so holds it, if only by fetching it. */
int store_artifact_copied(struct store *db, const struct artifact_copy *copy, struct error *err);

/* Marks and sweeps: lists some copies, on nodes that answer, of tenants' artifacts that nothing has
 * referred to for `grace_ms`. */
int store_artifacts_collect(struct store *db, const char *region, int64_t grace_ms,
                            struct arena *arena, struct artifact_copy **out, size_t *count,
                            struct error *err);
/* The node has deleted its copy. The artifact goes with the last one. */
int store_artifact_discarded(struct store *db, const struct artifact_copy *copy, struct error *err);
