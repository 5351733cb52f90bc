/* Paths as text. None of them need exist. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Puts the working folder before a relative one. */
int path_absolute(struct arena *arena, const char *path, const char **out, struct error *err);
/* The rest of `path` after `top`: "" or "/a/b". NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *top);
/* Relative, without spare dots or slashes; "" for the top. NULL if it leads above the top. */
const char *path_tidy(const char *path, struct arena *arena);
