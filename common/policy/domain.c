#include "policy/domain.h"

#include <strings.h>

#include "base/text.h"

#define LABEL_MAX 63
#define WILDCARD "*."

static bool is_letter(char c)
{
    return c >= 'a' && c <= 'z';
}

static size_t without_final_dot(const char *text, size_t length)
{
    return length > 0 && text[length - 1] == '.' ? length - 1 : length;
}

bool domain_parse(const char *text, size_t length, struct domain *out)
{
    length = without_final_dot(text, length);
    if (length >= DOMAIN_SIZE)
        return false;

    struct domain name = { 0 };
    size_t label = 0; /* where the current one starts */
    for (size_t i = 0; i < length; i++) {
        char c = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
        bool fits_label = is_letter(c) || (c >= '0' && c <= '9') || c == '-' || c == '_';
        if (c == '.' && i > label)
            label = i + 1;
        else if (!fits_label || i - label == LABEL_MAX)
            return false;
        name.text[i] = c;
    }
    if (!is_letter(name.text[label]))
        return false;
    *out = name;
    return true;
}

bool domain_pattern_is_valid(const char *pattern)
{
    const char *name = text_after(pattern, WILDCARD) ?: pattern;
    return domain_parse(name, strlen(name), &(struct domain){ 0 });
}

bool domain_matches(const char *pattern, const struct domain *name)
{
    bool is_wildcard = text_after(pattern, WILDCARD) != NULL;
    const char *suffix = is_wildcard ? pattern + 1 : pattern; /* a wildcard's keeps its dot */
    size_t suffix_len = without_final_dot(suffix, strlen(suffix));
    size_t len = strlen(name->text);
    if (is_wildcard ? len <= suffix_len : len != suffix_len)
        return false;
    return strncasecmp(name->text + len - suffix_len, suffix, suffix_len) == 0;
}
