/*
 * A small value in a file of two slots, which are overwritten in turn. A change is as atomic as a
 * rename, but takes one flush and no free space, so a node with a full disk can still record what
 * it does about that. Only a value that outgrows its slot needs a new file.
 *
 * Both calls block. Calls for one file must not overlap.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* On disk on return. Creates the file if need be. */
int slots_write(int dir, const char *name, struct bytes value, struct error *err);

/* The latest value, in `arena`. ERR_NOT_FOUND if no write was ever completed. */
int slots_read(int dir, const char *name, struct arena *arena, struct bytes *value,
               struct error *err);
