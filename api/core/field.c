#include "core/field.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"

#define DEFAULT_MAX_TEXT 4096
#define MAX_PAIRS 1024

static void *slot_of(const struct field *field, const void *args)
{
    return (char *)args + field->offset;
}

static bool names_match(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_-");
        b += strspn(b, "_-");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

const struct field *field_find(const struct field *fields, const char *name, enum audience audience)
{
    for (const struct field *field = fields; field && field->name; field++) {
        bool named = names_match(field->name, name) ||
                     (field->rest_name && names_match(field->rest_name, name));
        if (named && (field->audience == FOR_ALL || field->audience == audience))
            return field;
    }
    return NULL;
}

const char *field_name(const struct field *field, enum audience audience)
{
    return audience == FOR_REST && field->rest_name ? field->rest_name : field->name;
}

static int check_text(const char *text, size_t max_len, struct error *err)
{
    size_t len = strlen(text);
    if (len > max_len)
        return error_set(err, ERR_INVALID, "is longer than %zu bytes", max_len);
    return utf8_is_valid(text, len) ? 0 : error_set(err, ERR_INVALID, "is not valid UTF-8");
}

int field_assign_int(const struct field *field, int64_t value, void *args, struct error *err)
{
    if (value < field->min || value > field->max)
        return error_set(err, ERR_INVALID,
                         "must be between %" PRId64 " and %" PRId64 ", not %" PRId64, field->min,
                         field->max, value);
    *(struct maybe_int *)slot_of(field, args) = (struct maybe_int){ true, value };
    return 0;
}

int field_assign_bytes(const struct field *field, struct bytes value, void *args, struct error *err)
{
    if (field->max && value.len > (size_t)field->max)
        return error_set(err, ERR_INVALID, "is longer than %" PRId64 " bytes", field->max);
    *(struct bytes *)slot_of(field, args) = value;
    return 0;
}

int field_append_item(const struct field *field, const char *item, struct arena *arena, void *args,
                      struct error *err)
{
    struct texts *list = slot_of(field, args);
    if (list->count >= (size_t)field->max)
        return error_set(err, ERR_INVALID, "has more than %" PRId64 " items", field->max);
    if (!utf8_is_valid(item, strlen(item)))
        return error_set(err, ERR_INVALID, "is not valid UTF-8");
    if (!list->items)
        list->items = ARENA_NEW(arena, const char *, field->max);
    list->items[list->count++] = item;
    return 0;
}

int field_append_pair(const struct field *field, struct pair pair, struct arena *arena, void *args,
                      struct error *err)
{
    struct pairs *map = slot_of(field, args);
    if (!*pair.key)
        return error_set(err, ERR_INVALID, "has an empty key");
    if (map->count >= MAX_PAIRS)
        return error_set(err, ERR_INVALID, "has more than %d entries", MAX_PAIRS);
    if (check_text(pair.key, field->max, err) < 0 || check_text(pair.value, field->max, err) < 0)
        return -1;
    if (pairs_get(map, pair.key))
        return error_set(err, ERR_INVALID, "has the key '%s' twice", pair.key);

    pairs_add(arena, map, pair.key, pair.value);
    size_t total = 0;
    for (size_t i = 0; i < map->count; i++)
        total += strlen(map->items[i].key) + strlen(map->items[i].value);
    if (total > (size_t)field->max)
        return error_set(err, ERR_INVALID, "is larger than %" PRId64 " bytes", field->max);
    return 0;
}

static int assign_seconds(const struct field *field, const char *text, void *args,
                          struct error *err)
{
    int64_t number;
    if (text_to_int(text, &number))
        return field_assign_int(field, number, args, err);
    if (duration_parse(text, &number, err) < 0 || number % 1000 != 0)
        return error_set(err, ERR_INVALID,
                         "must be whole seconds, as a number or a duration such as 30m, not '%s'",
                         text);
    return field_assign_int(field, number / 1000, args, err);
}

static int assign_choice(const struct field *field, const char *text, void *args, struct error *err)
{
    auto_buffer struct buffer offered = { 0 };
    for (int i = 0; field->choices[i]; i++) {
        if (names_match(field->choices[i], text)) {
            *(struct maybe_int *)slot_of(field, args) = (struct maybe_int){ true, i };
            return 0;
        }
        buffer_printf(&offered, "%s%s", i ? ", " : "", field->choices[i]);
    }
    return error_set(err, ERR_INVALID, "must be one of %s, not '%s'", buffer_text(&offered), text);
}

static int assign_list(const struct field *field, const char *text, struct arena *arena, void *args,
                       struct error *err)
{
    char *rest = *text ? arena_strdup(arena, text) : NULL;
    for (char *item; (item = strsep(&rest, ","));) {
        if (field_append_item(field, text_trim(item), arena, args, err) < 0)
            return -1;
    }
    return 0;
}

/* The E2B SDKs escape each side twice more than a query needs; curl's users, once or not at all. */
static const char *unescape_twice(struct arena *arena, const char *text)
{
    auto_buffer struct buffer once = { 0 };
    auto_buffer struct buffer twice = { 0 };
    bool valid = percent_decode(&once, text, strlen(text), false) &&
                 percent_decode(&twice, buffer_text(&once), once.len, false);
    return valid ? arena_strdup(arena, buffer_text(&twice)) : NULL;
}

static int assign_map(const struct field *field, const char *text, struct arena *arena, void *args,
                      struct error *err)
{
    char *rest = *text ? arena_strdup(arena, text) : NULL;
    for (char *value; (value = strsep(&rest, "&"));) {
        const char *key = strsep(&value, "=");
        if (!value)
            return error_set(err, ERR_INVALID, "must be key=value pairs joined by &, not '%s'",
                             key);
        struct pair pair = { unescape_twice(arena, key), unescape_twice(arena, value) };
        if (!pair.key || !pair.value)
            return error_set(err, ERR_INVALID, "must not hold a NUL character");
        if (field_append_pair(field, pair, arena, args, err) < 0)
            return -1;
    }
    return 0;
}

int field_assign_text(const struct field *field, const char *text, struct arena *arena, void *args,
                      struct error *err)
{
    void *slot = slot_of(field, args);
    struct maybe_bool *truth = slot;
    struct maybe_int *time = slot;
    int64_t number;

    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)slot = text;
        return check_text(text, field->max ? field->max : DEFAULT_MAX_TEXT, err);
    case FIELD_BYTES:
        return field_assign_bytes(field, (struct bytes){ text, strlen(text) }, args, err);
    case FIELD_INT:
        if (!text_to_int(text, &number))
            return error_set(err, ERR_INVALID, "must be a whole number, not '%s'", text);
        return field_assign_int(field, number, args, err);
    case FIELD_SECONDS:
        return assign_seconds(field, text, args, err);
    case FIELD_BOOL:
        truth->set = text_to_bool(text, &truth->value);
        return truth->set ? 0
                          : error_set(err, ERR_INVALID, "must be true or false, not '%s'", text);
    case FIELD_CHOICE:
        return assign_choice(field, text, args, err);
    case FIELD_TIME:
        time->set = time_parse(text, &time->value, err) == 0;
        return time->set ? 0 : error_wrap(err, "is unreadable");
    case FIELD_LIST:
        return assign_list(field, text, arena, args, err);
    case FIELD_MAP:
        return assign_map(field, text, arena, args, err);
    case FIELD_OBJECT:
        return error_set(err, ERR_INVALID, "must be an object");
    case FIELD_RECORDS:
        return error_set(err, ERR_INVALID, "must be an array of objects");
    case FIELD_UNBUILT:
        return error_set(err, ERR_UNSUPPORTED, "is not supported by Paddock");
    }
    abort();
}

/* Unknown names are refused: a mistyped filter must not list, or clean up, everything. */
int fields_decode_texts(const struct field *fields, const struct pairs *texts, struct arena *arena,
                        void *args, struct error *err)
{
    for (size_t i = 0; i < texts->count; i++) {
        struct pair text = texts->items[i];
        const struct field *field = field_find(fields, text.key, FOR_REST);
        if (!field)
            return error_set(err, ERR_INVALID, "there is no query parameter '%s'", text.key);
        if (field_assign_text(field, text.value, arena, args, err) < 0)
            return error_set(err, err->code, "%s %s", text.key, err->message);
    }
    return 0;
}

static bool is_given(const struct field *field, const void *slot)
{
    switch (field->type) {
    case FIELD_TEXT:
        return !text_is_empty(*(const char *const *)slot);
    case FIELD_BYTES:
        return ((const struct bytes *)slot)->data;
    case FIELD_BOOL:
        return ((const struct maybe_bool *)slot)->set;
    case FIELD_LIST:
        return ((const struct texts *)slot)->count > 0;
    case FIELD_MAP:
        return ((const struct pairs *)slot)->count > 0;
    case FIELD_RECORDS:
        return ((const struct records *)slot)->count > 0;
    default:
        return ((const struct maybe_int *)slot)->set;
    }
}

int fields_check_required(const struct field *fields, enum audience audience, const void *args,
                          struct error *err)
{
    for (const struct field *field = fields; field && field->name; field++) {
        if (field->required && !is_given(field, slot_of(field, args)))
            return error_set(err, ERR_INVALID, "%s is required", field_name(field, audience));
    }
    return 0;
}
