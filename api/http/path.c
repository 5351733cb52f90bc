#include "http/path.h"

#include "base/encoding.h"
#include "base/text.h"

static bool capture(struct arena *arena, const char *name, size_t name_len, const char *segment,
                    size_t len, struct pairs *captures)
{
    auto_buffer struct buffer plain = { 0 };
    if (len == 0 || !percent_decode(&plain, segment, len, false))
        return false;
    pairs_add(arena, captures, arena_memdup(arena, name, name_len),
              arena_strdup(arena, plain.data));
    return true;
}

/* Segments are split before they are unescaped: ids may hold an escaped slash. */
bool path_matches(struct arena *arena, const char *pattern, const char *path,
                  struct pairs *captures)
{
    while (*pattern == '/' && *path == '/') {
        pattern++;
        path += strspn(path, "/");
        if (text_equal(pattern, "*"))
            return true;

        size_t wanted = strcspn(pattern, "/"), given = strcspn(path, "/");
        bool matches = *pattern == '{'
                           ? capture(arena, pattern + 1, wanted - 2, path, given, captures)
                           : wanted == given && strncmp(pattern, path, given) == 0;
        if (!matches)
            return false;
        pattern += wanted;
        path += given;
    }
    return (!*pattern || text_equal(pattern, "/*")) && !path[strspn(path, "/")];
}

bool path_is(const char *pattern, const char *path)
{
    return path_matches(NULL, pattern, path, NULL);
}
