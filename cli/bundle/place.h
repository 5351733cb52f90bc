/* Where work lies, and what manifest.sh says of it. All of it blocks and changes nothing there. */
#pragma once

#include "bundle/manifest.h"
#include "bundle/program.h"

struct place {
    const struct envd *sandbox; /* NULL is this machine */
    const char *root;           /* absolute: the top of a repository, or "" for a whole sandbox */
    bool is_isolated;           /* as for a program */
};

int place_describe(const struct place *place, struct arena *arena, struct manifest *out,
                   struct error *err);
/* Fails unless the folders of `manifest` are found under the root just as it describes them. */
int place_verify(const struct place *place, const struct manifest *manifest, struct error *err);
/* Appends a git pack of all that the folder needs. A sandbox may send `max_len` bytes. */
int place_pack(const struct place *place, const struct folder *folder, FILE *out, int64_t max_len,
               struct error *err);
