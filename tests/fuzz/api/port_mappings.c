/* HOST:SANDBOX, one to a line. They read back the same from a sandbox's metadata. */
#include "fuzz.h"
#include "mcp/named/mappings.h"
#include "mcp/named/tools.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct texts given = { ARENA_NEW(arena, const char *, MAX_MAPPINGS + 1) };
    while (input.len > 0 && given.count <= MAX_MAPPINGS)
        given.items[given.count++] = take_line(&input, arena);

    struct mappings mappings;
    struct error err = { 0 };
    if (!succeeds(mappings_parse(given, &mappings, &err), &err))
        return;
    struct sandbox sandbox = { 0 };
    pairs_add(arena, &sandbox.metadata, PORTS_KEY, mappings_format(&mappings, arena));
    struct mappings again = mappings_of(&sandbox, arena);
    assert(again.count == given.count);
    assert(memcmp(again.items, mappings.items, again.count * sizeof *again.items) == 0);
}
