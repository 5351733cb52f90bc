/* Where a cluster keeps things, and the lock on them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define DEFAULT_CACHE_DIR "/var/cache/paddock"

/* Paths are absolute, and live in `arena`, as do those that the functions return. */
struct layout {
    struct arena *arena;
    const char *dir; /* lasting state; may be long, and out of the services' reach */
    const char *run; /* sockets and certificates; short, and open to the services */
};

/* `dir` must exist. */
int layout_init(struct layout *layout, struct arena *arena, const char *dir, struct error *err);
int layout_make_folders(const struct layout *layout, struct error *err);

const char *layout_path(const struct layout *layout, const char *name);
const char *layout_run_path(const struct layout *layout, const char *name);
/* Fails if the program is not beside this one. */
int layout_program(struct arena *arena, const char *name, const char **path, struct error *err);

/* Each holds the cluster until `*lock` is closed. This one fails if it is held already. */
int layout_lock_for_up(const struct layout *layout, int *lock, struct error *err);
/* This one first stops the `up` that holds it. */
int layout_lock_for_down(const struct layout *layout, int *lock, struct error *err);
