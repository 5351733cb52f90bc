#include "core/json.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/written.h"
#include "core/scope.h"

/* Parsed, a value takes up to a hundred times the bytes that spell it. */
#define MAX_VALUES 16384
#define MAX_DEPTH 128

static void release(void *value)
{
    json_decref(value);
}

/* An empty array or object counts as two values. */
static int check_extent(const char *text, size_t len, struct error *err)
{
    size_t values = 1, depth = 0;
    bool is_quoted = false;
    for (size_t at = 0; at < len; at++) {
        char mark = text[at];
        at += mark == '\\';
        is_quoted ^= mark == '"';
        if (is_quoted)
            continue;
        bool opens = mark == '[' || mark == '{';
        depth -= depth > 0 && (mark == ']' || mark == '}');
        if (opens && ++depth > MAX_DEPTH)
            return error_set(err, ERR_INVALID, "the JSON is nested more than %d deep", MAX_DEPTH);
        if ((opens || mark == ',') && ++values > MAX_VALUES)
            return error_set(err, ERR_INVALID, "the JSON holds more than %d values", MAX_VALUES);
    }
    return 0;
}

json_t *json_parse(struct arena *arena, struct bytes text, struct error *err)
{
    if (check_extent(text.data, text.len, err) < 0)
        return NULL;

    if (written_is_utf16(text)) {
        error_format(err, ERR_INVALID, "the JSON is UTF-16: send it as UTF-8");
        return NULL;
    }

    text = written_unmarked(text);
    json_error_t problem;
    json_t *value = json_loadb(text.len ? text.data : "", text.len,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (value)
        arena_defer(arena, release, value);
    else
        error_format(err, ERR_INVALID, "invalid JSON at line %d, column %d: %s", problem.line,
                     problem.column, problem.text);
    return value;
}

struct bytes json_render(struct arena *arena, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text)
        return (struct bytes){ "null", 4 };
    arena_defer(arena, free, text);
    return (struct bytes){ text, strlen(text) };
}

json_t *json_of_bytes(const void *data, size_t len)
{
    if (utf8_is_valid(data, len))
        return json_stringn_nocheck(len ? data : "", len);
    auto_buffer struct buffer repaired = { 0 };
    utf8_repair(&repaired, data, len);
    return json_stringn_nocheck(repaired.data, repaired.len);
}

json_t *json_of_text(const char *text)
{
    return text ? json_of_bytes(text, strlen(text)) : NULL;
}

json_t *json_unless_empty(const char *text)
{
    return text_is_empty(text) ? NULL : json_of_text(text);
}

json_t *json_of_list(const char *joined)
{
    json_t *items = json_array();
    for (const char *at = joined; at && *at; at += *at == ',') {
        size_t len = strcspn(at, ",");
        json_array_append_new(items, json_of_bytes(at, len));
        at += len;
    }
    return items;
}

json_t *json_of_pairs(const struct pairs *pairs)
{
    json_t *object = json_object();
    for (size_t i = 0; i < pairs->count; i++)
        json_object_set_new(object, pairs->items[i].key, json_of_text(pairs->items[i].value));
    return object;
}

json_t *json_of_time(int64_t unix_ms)
{
    return json_string(time_format(unix_ms).text);
}

json_t *json_of_scopes(uint32_t scopes)
{
    json_t *names = json_array();
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        if (scopes & SCOPE_BIT(scope))
            json_array_append_new(names, json_string(scope_name(scope)));
    }
    return names;
}

json_t *json_of_members(const struct member *members, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        if (members[i].value)
            json_object_set_new_nocheck(object, members[i].name, members[i].value);
    }
    return object;
}

size_t json_rendered_len(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
}
