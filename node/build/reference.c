#include "build/reference.h"

#include "base/text.h"

static const char *registry_of(const char *text, struct arena *arena)
{
    size_t len = strcspn(text, "/");
    const char *first = arena_memdup(arena, text, len);
    bool is_host = text[len] && (strpbrk(first, ".:") || text_equal(first, "localhost"));
    return is_host ? first : "docker.io";
}

struct reference reference_split(const char *text, struct arena *arena)
{
    const char *digest = text + strcspn(text, "@"), *name = digest;
    while (name > text && name[-1] != '/')
        name--;
    const char *repository = arena_memdup(arena, text, (size_t)(name - text) + strcspn(name, ":@"));
    return (struct reference){
        .registry = registry_of(text, arena),
        .repository = repository,
        .exact = *digest ? arena_printf(arena, "%s%s", repository, digest) : text,
    };
}
