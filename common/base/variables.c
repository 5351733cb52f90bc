#include "base/variables.h"

#include <ctype.h>

#include "base/text.h"

#define MAX_NESTING 16
#define MAX_EXPANDED_LEN (128 * KIB) /* the most that exec takes as one string */

static const char *value_of(const struct variables *variables, const char *name, size_t name_len)
{
    for (size_t i = variables->count; i-- > 0;) {
        const char *item = variables->items[i];
        if (strncmp(item, name, name_len) == 0 && item[name_len] == '=')
            return item + name_len + 1;
    }
    return NULL;
}

static size_t name_length(const char *text)
{
    size_t len = 0;
    while (text[len] == '_' || isalpha((unsigned char)text[len]) ||
           (len > 0 && isdigit((unsigned char)text[len])))
        len++;
    return len;
}

/* The brace that closes the one just before `text`, or NULL. */
static const char *closing_brace(const char *text)
{
    for (int depth = 1; *text && depth <= MAX_NESTING; text++) {
        depth += text[0] == '$' && text[1] == '{';
        if (*text == '}' && --depth == 0)
            return text;
    }
    return NULL;
}

/* `modifier` is what stands between the name and the closing brace. */
/* NOLINTNEXTLINE(misc-no-recursion): closing_brace bounds the depth */
static int apply(const struct variables *variables, const char *value, const char *modifier,
                 struct buffer *out, struct error *err)
{
    bool has_colon = *modifier == ':';
    bool is_set = value && (*value || !has_colon);
    char sign = modifier[has_colon];
    if (*modifier && sign != '-' && sign != '+')
        return error_set(err, ERR_INVALID, "${NAME%s} is not supported: only :- and :+ are",
                         modifier);
    if (*modifier && is_set == (sign == '+'))
        return variables_expand(variables, modifier + has_colon + 1, out, err);
    if (value && sign != '+')
        buffer_puts(out, value);
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int variables_expand(const struct variables *variables, const char *text, struct buffer *out,
                     struct error *err)
{
    while (*text) {
        if (text[0] == '\\' && text[1] == '$') {
            buffer_puts(out, variables->keeps_unknown ? "\\$" : "$");
            text += 2;
            continue;
        }
        bool is_braced = text[0] == '$' && text[1] == '{';
        const char *name = text + 1 + is_braced;
        size_t name_len = text[0] == '$' ? name_length(name) : 0;
        const char *brace = is_braced ? closing_brace(name) : NULL;
        if (is_braced && (!brace || !name_len))
            return error_set(err, ERR_INVALID, "'%.40s' lacks a name or its closing brace", text);
        if (!name_len) {
            buffer_append(out, text++, 1);
            continue;
        }

        const char *after_name = name + name_len, *end = brace ? brace + 1 : after_name;
        const char *value = value_of(variables, name, name_len);
        auto_free char *modifier = xmemdup(after_name, brace ? (size_t)(brace - after_name) : 0);
        if (!value && variables->keeps_unknown)
            buffer_append(out, text, (size_t)(end - text));
        else if (apply(variables, value, modifier, out, err) < 0)
            return -1;
        if (out->len > MAX_EXPANDED_LEN)
            return error_set(err, ERR_INVALID, "it expands to more than %zu bytes",
                             MAX_EXPANDED_LEN);
        text = end;
    }
    return 0;
}
