#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t len = strlen(text); len > 0 && isspace((unsigned char)text[len - 1]); len--)
        text[len - 1] = '\0';
    return text;
}

bool text_copy(char *out, size_t size, const char *text)
{
    size_t len = strnlen(text, size - 1);
    memcpy(out, text, len);
    out[len] = '\0';
    return !text[len];
}

bool text_to_int(const char *text, int64_t *out)
{
    if (!isdigit((unsigned char)text[*text == '-']))
        return false;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *out = value;
    return true;
}

bool text_to_bool(const char *text, bool *out)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

static size_t announced_len(uint8_t first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return 0;
    return first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_char_len(const void *data, size_t len)
{
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    const uint8_t *bytes = data;
    size_t needed = len > 0 ? announced_len(bytes[0]) : 0;
    if (needed <= 1 || needed > len)
        return needed == 1;

    uint32_t point = bytes[0] & (0x7f >> needed);
    for (size_t i = 1; i < needed; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[needed] || point > 0x10ffff || surrogate ? 0 : needed;
}

static size_t valid_prefix_len(const char *text, size_t len)
{
    size_t at = 0;
    for (size_t step; at < len && (step = utf8_char_len(text + at, len - at));)
        at += step;
    return at;
}

bool utf8_is_valid(const void *data, size_t len)
{
    return valid_prefix_len(data, len) == len;
}

void utf8_repair(struct buffer *out, const void *data, size_t len)
{
    const char *text = data;
    for (size_t at = 0; at < len; at++) {
        size_t valid = valid_prefix_len(text + at, len - at);
        buffer_append(out, text + at, valid);
        at += valid;
        if (at < len)
            buffer_puts(out, "\xef\xbf\xbd");
    }
}

size_t utf8_whole_len(const void *data, size_t len)
{
    const uint8_t *bytes = data;
    for (size_t back = 1; back <= 3 && back <= len; back++) {
        if (!is_continuation(bytes[len - back]))
            return announced_len(bytes[len - back]) > back ? len - back : len;
    }
    return len;
}
