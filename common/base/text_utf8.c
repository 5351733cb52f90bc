/* Checking and mending UTF-8. */
#include "base/text.h"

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
