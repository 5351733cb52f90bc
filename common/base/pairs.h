/* Short maps from text to text, in the order given. They live in an arena. */
#pragma once

#include "base/arena.h"

struct pair {
    const char *key, *value;
};

struct pairs {
    struct pair *items;
    size_t count;
};

/* Borrows both texts, and does not look for the key first. */
void pairs_add(struct arena *arena, struct pairs *pairs, const char *key, const char *value);
/* The last value of `key`, or NULL. */
const char *pairs_get(const struct pairs *pairs, const char *key);
