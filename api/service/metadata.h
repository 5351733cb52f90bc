/* Changing a sandbox's metadata after its create. */
#pragma once

#include "service/sandbox.h"

struct metadata_args {
    const char *sandbox_id;
    struct pairs changes;
    struct texts removals;
};

extern const struct action sandbox_metadata_action;
/* Rows of its table, for a front that decodes the arguments itself. */
extern const struct field *const metadata_changes_field, *const metadata_removals_field;

/*
 * All or nothing; ERR_CONFLICT for a key that was given at create. It wakes nothing. A change to
 * the kept mark is answered once the sandbox's node has it.
 */
int metadata_merge(struct call *call, const struct metadata_args *args, struct sandbox *out,
                   struct error *err);

/* What a fork takes over from its parent's. */
struct pairs metadata_inherit(const struct pairs *metadata, struct arena *arena);
