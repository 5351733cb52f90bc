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

bool text_lists(const char *list, const char *item, size_t item_len)
{
    for (const char *at = list ?: ""; *(at += strspn(at, ", "));) {
        size_t len = strcspn(at, ", ");
        if (len == item_len && strncmp(at, item, len) == 0)
            return true;
        at += len;
    }
    return false;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t len = strlen(text); len > 0 && isspace((unsigned char)text[len - 1]); len--)
        text[len - 1] = '\0';
    return text;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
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

bool text_to_port(const char *text, uint16_t *out)
{
    int64_t number;
    if (!text_to_int(text, &number) || number < 1 || number > UINT16_MAX)
        return false;
    *out = (uint16_t)number;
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
