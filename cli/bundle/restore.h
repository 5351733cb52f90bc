/* Unpacking a bundle. Blocks. */
#pragma once

#include "bundle/bundle.h"

struct restore {
    struct arena *arena;
    FILE *bundle;
    const char *beside; /* a folder with room for it */
    int64_t max_len;

    /* Results. They last as long as the arena, which then removes what is left of the copy. */
    struct manifest manifest;
    const char *root; /* absolute; the manifest's folders lie under it */
};

/*
 * Makes a copy in a hidden folder, and verifies it against the manifest. Whatever the bundle
 * holds, nothing is written elsewhere or beyond `max_len`, and none of it is run.
 */
int restore_unpack(struct restore *restore, struct error *err);
/*
 * The same, but the copy then becomes the contents of `folder`, which must be new or empty. What
 * could make a person's git run a stranger's program is changed, with a word on stderr.
 */
int restore_into(struct restore *restore, const char *folder, struct error *err);
