/* The tar files that clients upload for a template's builds, in pieces. */
#pragma once

#include "store/store.h"

#define BUILD_PIECE_BYTES (512 * KIB) /* one must fit in a call to a node */

int store_build_file_begin(struct store *db, const char *id, const char *name_id, const char *hash,
                           struct error *err);
/* `tenant_bytes` is what all the tenant's uploads then take. ERR_NOT_FOUND if it was deleted. */
int store_build_file_append(struct store *db, const char *id, int64_t number, struct bytes piece,
                            int64_t *tenant_bytes, struct error *err);
int store_build_file_finish(struct store *db, const char *id, int64_t piece_count,
                            struct error *err);
int store_build_file_delete(struct store *db, const char *id, struct error *err);

/* The id of the newest whole one, which is then kept for another day. ERR_NOT_FOUND if none is. */
int store_build_file_use(struct store *db, const char *name_id, const char *hash,
                         struct arena *arena, const char **id, struct error *err);
