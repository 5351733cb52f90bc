/* The snapshots of a bound agent (binding.h), which it knows by labels of its own choice. */
#pragma once

#include "service/snapshot.h"

/* Under a name of its own, so that `label`, which may be NULL, can displace no other. */
int checkpoint_create(struct call *call, const struct sandbox *sandbox, const char *label,
                      struct template_record *out, struct error *err);
/* Only to one of this sandbox's: by its id, or the newest with that label. */
int checkpoint_restore(struct call *call, struct sandbox *sandbox, const char *id_or_label,
                       struct error *err);
/* All snapshots of the sandbox, newest first. */
int checkpoints_list(struct call *call, const struct sandbox *sandbox, struct template_record **out,
                     size_t *count, struct error *err);
/* NULL if it has none. */
const char *checkpoint_label(const struct template_record *snapshot, struct arena *arena);
