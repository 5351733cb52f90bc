/* A copy of all in a node's folder that means something on another host. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct export_config {
    const char *dir, *cache_dir;
    const char *to; /* must not exist */
    bool leaves_out_cache;
};

/*
 * Makes a folder that a node can be started in: who it is, its templates and snapshots, and its
 * paused sandboxes. Those that run are recorded as lost, and none of their machines is named, so
 * the copy's node leaves the original's alone. An agent may be running. Blocks.
 */
int export_node(const struct export_config *config, struct error *err);
