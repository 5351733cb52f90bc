#include "base/pairs.h"

#include <string.h>

void pairs_add(struct arena *arena, struct pairs *pairs, const char *key, const char *value)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (powerof2(pairs->count)) {
        struct pair *items = ARENA_NEW(arena, struct pair, MAX(2 * pairs->count, 1));
        if (pairs->count > 0)
            memcpy(items, pairs->items, pairs->count * sizeof *items);
        pairs->items = items;
    }
    pairs->items[pairs->count++] = (struct pair){ key, value };
}

const char *pairs_get(const struct pairs *pairs, const char *key)
{
    for (size_t i = pairs->count; i-- > 0;) {
        if (strcmp(pairs->items[i].key, key) == 0)
            return pairs->items[i].value;
    }
    return NULL;
}
