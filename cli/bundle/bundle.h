/* The bundle's file: a manifest, and a git pack for each of its folders. All of it blocks. */
#pragma once

#include "bundle/place.h"

/* The row of a settings table for the limit in MiB on a bundle and on what it unpacks to. */
#define BUNDLE_LIMIT_FLAG(offset)                                                                  \
    {                                                                                              \
        "max-size", SETTING_MIB, offset, "16384", .flag_only = true, .value_name = "MIB",          \
                                                  .min = 1, .max = INT32_MAX,                      \
                                                  .help = "Refuse work that is larger than this"   \
    }

/* Fills the empty `file`, and leaves it at its start. A sandbox may send `max_len` bytes. */
int bundle_write(const struct place *place, FILE *file, int64_t max_len, struct error *err);

/* These three read an untrusted bundle, in this order: a pack for each folder. */
int bundle_read_manifest(FILE *file, struct arena *arena, struct manifest *out, struct error *err);
/* Reads only its length. The bytes follow. */
int bundle_read_pack(FILE *file, int64_t *len, struct error *err);
int bundle_read_end(FILE *file, struct error *err);
