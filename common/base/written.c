#include "base/written.h"

#include <ctype.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_PEM_LEN (4 * MIB) /* a system's whole list of authorities has a twentieth of that */
#define MAX_SIZE_BYTES 0x1p62
#define DIGITS "0123456789"
#define SPACE " \t\r\n"

static bool starts_with(struct bytes text, const char *mark)
{
    return text.len >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

struct bytes written_unmarked(struct bytes text)
{
    return starts_with(text, BYTE_ORDER_MARK) ? bytes_after(text, strlen(BYTE_ORDER_MARK)) : text;
}

bool written_is_utf16(struct bytes text)
{
    return starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff");
}

void written_append(struct buffer *out, struct bytes text)
{
    text = written_unmarked(text);
    const char *from = text.data;
    char *to = buffer_reserve(out, text.len);
    size_t kept = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (from[i] != '\r' || i + 1 == text.len || from[i + 1] != '\n')
            to[kept++] = from[i];
    }
    buffer_commit(out, kept);
}

int written_file_read(const char *path, size_t max_len, struct buffer *out, struct error *err)
{
    auto_buffer struct buffer file = { 0 };
    if (file_read(AT_FDCWD, path, max_len, &file, err) < 0)
        return -1;
    struct bytes text = { buffer_text(&file), file.len };
    if (written_is_utf16(text))
        return error_set(err, ERR_INVALID, "%s is UTF-16: save it as UTF-8", path);
    if (strlen(text.data) != text.len)
        return error_set(err, ERR_INVALID, "%s is binary, not text", path);
    /* Lines that end in CR alone would pass for one line, and perhaps for a comment. */
    for (char *at = strchr(text.data, '\n') ? NULL : file.data; at && (at = strchr(at, '\r'));)
        *at = '\n';
    written_append(out, text);
    return 0;
}

int written_pem_read(const char *path, struct buffer *out, struct error *err)
{
    if (written_file_read(path, MAX_PEM_LEN, out, err) < 0)
        return err->code == ERR_INVALID ? error_wrap(err, "PEM is needed") : -1;
    if (!strstr(buffer_text(out), "-----BEGIN "))
        return error_set(err, ERR_INVALID, "PEM is needed: %s has no line -----BEGIN", path);
    return 0;
}

char *written_value(char *text)
{
    text = text_trim(text + (text_after(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!closing || closing[1])
        return text;
    *closing = '\0';
    return text_trim(text + 1);
}

bool written_quantity(const char **at, struct quantity *out)
{
    const char *number = *at + strspn(*at, SPACE), *end = number + strspn(number, DIGITS);
    if (end > number && *end == '.' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);

    /* strtod also knows signs, exponents and hexadecimal. */
    char *parsed_to;
    struct quantity found = { strtod(number, &parsed_to) };
    if (end == number || parsed_to != end)
        return false;
    bool has_fraction = memchr(number, '.', (size_t)(end - number));
    end += strspn(end, SPACE);
    for (size_t len = 0; isalpha((unsigned char)*end) && len + 1 < sizeof found.unit; len++)
        found.unit[len] = *end++;

    /* In much of the world, 1.800 is eighteen hundred. */
    if (has_fraction && !*found.unit)
        return false;
    *at = end + strspn(end, SPACE);
    *out = found;
    return true;
}

/* 0 if it is no unit of size. */
static double bytes_in(const char *unit)
{
    static const char *const endings[] = { "", "i", "b", "ib" };
    static const char prefixes[] = "kmgt";
    if (strcasecmp(unit, "b") == 0)
        return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    for (size_t i = 0; prefix && i < ARRAY_LEN(endings); i++) {
        if (strcasecmp(unit + 1, endings[i]) == 0)
            return (double)(KIB << 10 * (prefix - prefixes));
    }
    return 0;
}

int written_size(const char *text, int64_t unit_bytes, int64_t *out, struct error *err)
{
    struct quantity size = { 0 };
    const char *rest = text;
    bool is_read = written_quantity(&rest, &size) && !*rest;
    double scale = !is_read ? 0 : *size.unit ? bytes_in(size.unit) : (double)unit_bytes;
    if (scale == 0 || size.amount * scale > MAX_SIZE_BYTES)
        return error_set(err, ERR_INVALID, "'%s' is not a size like 512M or 8G", text);

    double units = size.amount * scale / (double)unit_bytes;
    *out = (int64_t)units + (units > (double)(int64_t)units);
    return 0;
}
