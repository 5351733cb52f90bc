/* Paths against the patterns of routes. Spare slashes, as a base URL may bring, do not count. */
#pragma once

#include "base/pairs.h"

/* "{name}" takes one segment, unescaped, into `captures`; a last "*" takes all that is left. */
bool path_matches(struct arena *arena, const char *pattern, const char *path,
                  struct pairs *captures);
/* The same for a pattern without names. */
bool path_is(const char *pattern, const char *path);
