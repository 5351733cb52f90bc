/* The repository on this machine, and verified copies of one. All of it blocks. */
#pragma once

#include "bundle/restore.h"

/* The top of the repository that holds `folder`, without links. NULL on failure. */
const char *project_find(const char *folder, struct arena *arena, struct error *err);

/* Makes `copy`, of which `arena` and `max_len` are set: in `folder`, or if NULL in a temporary one.
 */
int project_copy(const struct place *place, const char *folder, struct restore *copy,
                 struct error *err);
