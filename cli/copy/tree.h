/* A folder on this machine as a tar stream, and back. Both block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define NOT_ORDINARY "not a file, a folder or a link"

struct tree {
    const char *folder;
    int stream;
    bool keeps_all_links; /* when unpacking, also those that lead out of the folder */

    /* Results. Each entry that is left out is also named on stderr. */
    size_t entries, left_out;
};

/* Files, folders and links, with their modes and times. */
int tree_pack(struct tree *tree, struct error *err);
/* The stream is untrusted: whatever it holds, nothing is written outside the folder. */
int tree_unpack(struct tree *tree, struct error *err);

/* Whether a link at the relative `path` stays in the tree, provided that all the others do. */
bool tree_link_stays_inside(const char *path, const char *target);
void tree_leave_out(struct tree *tree, const char *path, const char *reason);
