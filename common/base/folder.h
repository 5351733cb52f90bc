/* The names in a folder. Blocks. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Sorted, ended by NULL, without those that start with a dot. A missing folder has none. */
char **folder_names(struct arena *arena, const char *path, struct error *err);
