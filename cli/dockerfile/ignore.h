/* The rules of a .dockerignore file. Pure. */
#pragma once

#include "base/arena.h"

struct ignore_rule {
    const char *pattern;
    bool is_exception;
};

/* Zeroed, it ignores nothing. */
struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
    bool has_exceptions; /* so an ignored folder may hold something that is not */
};

struct ignore_rules ignore_parse(const char *text, struct arena *arena);
/* `path` is as path_tidy gives it. */
bool ignore_covers(const struct ignore_rules *rules, const char *path);
