/* A ready command adds no line to the node's request, and an image's name only loses its tag. */
#include "build/probe.h"
#include "build/reference.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = take_text(&input, arena);
    const struct probe probe = probe_of(text);
    assert(!*probe.path || (probe.port && probe.path[0] == '/' && *probe.status));
    assert(!strpbrk(probe.path, " \r\n"));

    const struct reference parts = reference_split(text, arena);
    const char *dropped = text_after(text, parts.repository);
    assert(dropped && (!*dropped || *dropped == ':' || *dropped == '@'));
    assert(!strchr(parts.repository, '@') && text_after(parts.exact, parts.repository));
    assert(text_equal(parts.registry, "docker.io") || *text_after(text, parts.registry) == '/');
}
