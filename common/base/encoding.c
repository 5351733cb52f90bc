#include "base/encoding.h"

#include <ctype.h>

#include "base/text.h"

void base64_encode(struct buffer *out, const void *data, size_t len)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    size_t text_len = (len + 2) / 3 * 4;
    char *text = buffer_reserve(out, text_len);

    for (size_t at = 0; at < len; at += 3) {
        size_t left = len - at;
        uint32_t group =
            bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) | (left > 2 ? bytes[at + 2] : 0);
        *text++ = digits[group >> 18];
        *text++ = digits[group >> 12 & 63];
        *text++ = left > 1 ? digits[group >> 6 & 63] : '=';
        *text++ = left > 2 ? digits[group & 63] : '=';
    }
    buffer_commit(out, text_len);
}

static int base64_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_decode(struct buffer *out, const char *text, size_t len)
{
    char *bytes = buffer_reserve(out, len / 4 * 3 + 2);
    size_t count = 0, at = 0;
    uint32_t held = 0, held_bits = 0;

    for (; at < len; at++) {
        int value = base64_value(text[at]);
        if (value < 0 && text[at] != '\n' && text[at] != '\r')
            break;
        if (value < 0)
            continue;
        held = held << 6 | value;
        held_bits += 6;
        if (held_bits >= 8) {
            held_bits -= 8;
            bytes[count++] = (char)(held >> held_bits);
        }
    }
    buffer_commit(out, count);
    while (at < len && (text[at] == '=' || text[at] == '\n' || text[at] == '\r'))
        at++;
    return at == len && held_bits < 6;
}

void hex_encode(struct buffer *out, const void *data, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    char *text = buffer_reserve(out, 2 * len);
    for (size_t i = 0; i < len; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    buffer_commit(out, 2 * len);
}

/* The byte that two hex digits spell, or -1. */
static int hex_pair(const char *text)
{
    int byte = 0;
    for (int i = 0; i < 2; i++) {
        int digit = tolower((unsigned char)text[i]);
        if (!isxdigit(digit))
            return -1;
        byte = byte << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return byte;
}

bool hex_decode(struct buffer *out, const char *text, size_t len)
{
    for (size_t at = 0; at < len; at += 2) {
        int byte = at + 1 < len ? hex_pair(text + at) : -1;
        if (byte < 0)
            return false;
        buffer_append(out, &(char){ (char)byte }, 1);
    }
    return true;
}

void percent_encode(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            buffer_append(out, text, 1);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

bool percent_decode(struct buffer *out, const char *text, size_t len, bool plus_is_space)
{
    for (size_t at = 0; at < len; at++) {
        char byte = plus_is_space && text[at] == '+' ? ' ' : text[at];
        int escaped = byte == '%' && at + 2 < len ? hex_pair(text + at + 1) : -1;
        if (escaped == 0)
            return false;
        if (escaped > 0) {
            byte = (char)escaped;
            at += 2;
        }
        buffer_append(out, &byte, 1);
    }
    return true;
}

void json_quote(struct buffer *out, const void *data, size_t len)
{
    const uint8_t *bytes = data;
    buffer_puts(out, "\"");
    for (size_t at = 0; at < len;) {
        size_t step = utf8_char_len(bytes + at, len - at);
        if (step == 0)
            buffer_puts(out, "\\ufffd");
        else if (bytes[at] == '"' || bytes[at] == '\\')
            buffer_printf(out, "\\%c", bytes[at]);
        else if (bytes[at] < 0x20 || bytes[at] == 0x7f)
            buffer_printf(out, "\\u%04x", bytes[at]);
        else
            buffer_append(out, bytes + at, step);
        at += MAX(step, 1);
    }
    buffer_puts(out, "\"");
}

void html_escape(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_append(out, text, 1);
    }
}

void shell_quote(struct buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/.,:@";
    if (*word && !word[strspn(word, plain)]) {
        buffer_puts(out, word);
        return;
    }
    buffer_puts(out, "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buffer_puts(out, "'\\''");
        else
            buffer_append(out, at, 1);
    }
    buffer_puts(out, "'");
}
