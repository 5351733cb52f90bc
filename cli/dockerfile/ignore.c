#include "dockerfile/ignore.h"

#include <fnmatch.h>

#include "base/text.h"
#include "path.h"

struct ignore_rules ignore_parse(const char *text, struct arena *arena)
{
    struct ignore_rules rules = { ARENA_NEW(arena, struct ignore_rule, strlen(text) / 2 + 1) };
    char *rest = arena_strdup(arena, text);
    while (rest) {
        char *line = text_trim(strsep(&rest, "\n"));
        bool is_exception = *line == '!';
        const char *pattern = path_tidy(text_trim(line + is_exception), arena);
        if (*line == '#' || text_is_empty(pattern))
            continue;
        rules.items[rules.count++] = (struct ignore_rule){ pattern, is_exception };
        rules.has_exceptions |= is_exception;
    }
    return rules;
}

static const char *after_part(const char *path)
{
    size_t len = strcspn(path, "/");
    return path + len + (path[len] == '/');
}

/*
 * Whether the pattern matches the path or a folder above it. Only the latest ** is ever given
 * another part: trying the earlier ones too finds nothing more, and takes exponential time.
 */
static bool matches(const char *pattern, const char *path)
{
    const char *retry_pattern = NULL, *retry_path = NULL;
    while (*pattern && *path) {
        auto_free char *wanted = xmemdup(pattern, strcspn(pattern, "/"));
        auto_free char *part = xmemdup(path, strcspn(path, "/"));
        if (text_after(wanted, "**")) {
            retry_pattern = pattern;
            retry_path = after_part(path);
        }
        if (text_equal(wanted, "**")) {
            pattern = after_part(pattern);
        } else if (fnmatch(wanted, part, 0) == 0) {
            pattern = after_part(pattern);
            path = after_part(path);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path;
        } else {
            return false;
        }
    }
    return !*pattern;
}

bool ignore_covers(const struct ignore_rules *rules, const char *path)
{
    for (size_t i = rules->count; i-- > 0;) {
        if (matches(rules->items[i].pattern, path))
            return !rules->items[i].is_exception;
    }
    return false;
}
