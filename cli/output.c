#include "output.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static uint32_t code_point(const unsigned char *bytes, size_t len)
{
    uint32_t point = len == 1 ? bytes[0] : bytes[0] & (0xffU >> (len + 1));
    for (size_t i = 1; i < len; i++)
        point = point << 6 | (bytes[i] & 0x3f);
    return point;
}

/* Besides C0 and C1: line separators, and the marks that reverse the direction of text. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void output_escape(struct buffer *out, const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    for (size_t left = strlen(text), len; left > 0; at += len, left -= len) {
        len = utf8_char_len(at, left);
        uint32_t point = len ? code_point(at, len) : 0;
        if (len && !is_control(point))
            buffer_append(out, at, len);
        else if (point == '\n' || point == '\t')
            buffer_puts(out, point == '\n' ? "\\n" : "\\t");
        else if (len > 1)
            buffer_printf(out, "\\u%04x", point);
        else
            buffer_printf(out, "\\x%02x", *at);
        len = MAX(len, 1);
    }
}

__attribute__((format(printf, 3, 0))) static void print_escaped(FILE *stream, const char *prefix,
                                                                const char *fmt, va_list args)
{
    char *text;
    if (vasprintf(&text, fmt, args) < 0)
        abort();
    auto_buffer struct buffer line = { 0 };
    output_escape(&line, text);
    free(text);
    fprintf(stream, "%s%s\n", prefix, buffer_text(&line));
}

void output_line(const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    print_escaped(stdout, "", fmt, args);
    va_end(args);
}

void output_notice(const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    print_escaped(stderr, "paddock: ", fmt, args);
    va_end(args);
}
