/* The file of `export` lines with which `paddock up` points clients at its cluster. Pure. */
#pragma once

#include "base/arena.h"

/* Nothing is quoted, so the values must be plain words. */
const char *env_file_text(struct arena *arena, const char *url, const char *api_key,
                          const char *domain);
/* Whether it begins as env_file_text's does. */
bool env_file_is_ours(const char *text);
/* "" if no line sets it. */
const char *env_file_value(struct arena *arena, const char *text, const char *name);
