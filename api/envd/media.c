#include "envd/media.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define BLANKS " \t"

bool media_is(const char *value, const char *kind)
{
    size_t len = strlen(kind);
    return value && strncasecmp(value, kind, len) == 0 && strchr(";" BLANKS, value[len]);
}

/* Returns what follows the value, or NULL. Browsers leave backslashes as they are, and others
 * escape them, so one counts as an escape only before a quote or another backslash. */
static const char *read_value(const char *at, struct buffer *out)
{
    if (*at != '"') {
        size_t len = strcspn(at, ";" BLANKS);
        buffer_append(out, at, len);
        return at + len;
    }
    for (at++; *at != '"'; at++) {
        if (!*at)
            return NULL;
        at += at[0] == '\\' && (at[1] == '\\' || at[1] == '"');
        buffer_append(out, at, 1);
    }
    return at + 1;
}

char *media_parameter(struct arena *arena, const char *value, const char *name)
{
    for (const char *at = value; at && (at = strchr(at, ';'));) {
        const char *key = at + 1 + strspn(at + 1, BLANKS);
        size_t key_len = strcspn(key, "=;");
        at = key + key_len;
        if (*at != '=')
            continue;
        auto_buffer struct buffer text = { 0 };
        at = read_value(at + 1, &text);
        if (at && key_len == strlen(name) && strncasecmp(key, name, key_len) == 0)
            return arena_strdup(arena, buffer_text(&text));
    }
    return NULL;
}

static bool read_position(const char *text, int64_t *out)
{
    return isdigit((unsigned char)*text) && text_to_int(text, out);
}

bool range_parse(const char *value, struct file_range *out)
{
    char text[64];
    if (!value || strncasecmp(value, "bytes=", 6) != 0 || !text_copy(text, sizeof text, value + 6))
        return false;
    char *last_text = text_trim(text);
    const char *first_text = strsep(&last_text, "-");
    int64_t first = 0, last = 0;
    if (!last_text || (!*first_text && !*last_text) ||
        (*first_text && !read_position(first_text, &first)) ||
        (*last_text && !read_position(last_text, &last)) || (*last_text && last < first))
        return false;

    if (!*first_text) /* the last bytes; none of them lie beyond any file's end */
        *out = (struct file_range){ last > 0 ? -last : INT64_MAX };
    else
        *out = (struct file_range){ first, *last_text ? (uint64_t)(last - first) + 1 : 0 };
    return true;
}
