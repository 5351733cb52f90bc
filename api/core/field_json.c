#include "core/field_json.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_LOGGED_UNKNOWN 4 /* of one object, so that a request cannot flood the log */

struct decoder {
    enum audience audience;
    struct arena *arena;
    void *args;
};

static const char *const expected[] = {
    [FIELD_TEXT] = "a string",    [FIELD_BYTES] = "a string",        [FIELD_INT] = "a whole number",
    [FIELD_BOOL] = "a boolean",   [FIELD_CHOICE] = "a string",       [FIELD_TIME] = "a string",
    [FIELD_LIST] = "an array",    [FIELD_MAP] = "an object",         [FIELD_OBJECT] = "an object",
    [FIELD_RECORDS] = "an array", [FIELD_SECONDS] = "whole seconds",
};

static const char *kind_of(const json_t *value)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a fraction", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "null",
    };
    return kinds[json_typeof(value)];
}

/* A string's text, or with `any_scalar` that of a number or boolean too. */
static const char *text_of(struct decoder *decoder, json_t *value, bool any_scalar,
                           struct error *err)
{
    const char *text = json_string_value(value);
    if (text && strlen(text) == json_string_length(value))
        return text;
    if (any_scalar && (json_is_number(value) || json_is_boolean(value)))
        return json_render(decoder->arena, json_incref(value)).data;
    if (text)
        error_format(err, ERR_INVALID, "must not hold a NUL character");
    else
        error_format(err, ERR_INVALID, "must hold strings, not %s", kind_of(value));
    return NULL;
}

static int decode_items(struct decoder *decoder, const struct field *field, json_t *array,
                        struct error *err)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = text_of(decoder, json_array_get(array, i), true, err);
        if (!item || field_append_item(field, item, decoder->arena, decoder->args, err) < 0)
            return -1;
    }
    return 0;
}

static int decode_assignments(struct decoder *decoder, const struct field *field, json_t *array,
                              struct error *err)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = text_of(decoder, json_array_get(array, i), false, err);
        const char *equals = item ? strchr(item, '=') : NULL;
        if (!equals)
            return item ? error_set(err, ERR_INVALID, "must hold KEY=value strings") : -1;
        struct pair pair = { arena_memdup(decoder->arena, item, equals - item), equals + 1 };
        if (field_append_pair(field, pair, decoder->arena, decoder->args, err) < 0)
            return -1;
    }
    return 0;
}

static int decode_entries(struct decoder *decoder, const struct field *field, json_t *object,
                          struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        struct pair pair = { key, text_of(decoder, value, decoder->audience == FOR_MCP, err) };
        if (!pair.value)
            return error_set(err, ERR_INVALID, "%s, at '%s'", err->message, key);
        if (field_append_pair(field, pair, decoder->arena, decoder->args, err) < 0)
            return -1;
    }
    return 0;
}

static int decode_record(struct decoder *decoder, const struct field *members, json_t *object,
                         void *args, struct error *err)
{
    if (!json_is_object(object))
        return error_set(err, ERR_INVALID, "each must be an object, not %s", kind_of(object));
    if (fields_decode(members, object, decoder->audience, decoder->arena, args, err) < 0)
        return -1;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!json_is_null(value) && !field_find(members, name, decoder->audience))
            return error_set(err, ERR_INVALID, "there is no field '%s'", name);
    }
    return fields_check_required(members, decoder->audience, args, err);
}

static int decode_records(struct decoder *decoder, const struct field *field, json_t *array,
                          struct records *out, struct error *err)
{
    size_t count = json_array_size(array);
    if (count > (size_t)field->max)
        return error_set(err, ERR_INVALID, "has more than %" PRId64 " items", field->max);

    *out = (struct records){ ARENA_NEW(decoder->arena, struct record, count), count };
    for (size_t i = 0; i < count; i++) {
        struct record *record = &out->items[i];
        record->args = arena_alloc(decoder->arena, field->record_size);
        struct error why;
        if (decode_record(decoder, field->members, json_array_get(array, i), record->args, &why))
            record->fault = arena_strdup(decoder->arena, why.message);
    }
    return 0;
}

static bool is_whole(const json_t *value)
{
    double real = json_real_value(value);
    return json_is_integer(value) ||
           (json_is_real(value) && real > -1e15 && real < 1e15 && real == (double)(int64_t)real);
}

static bool is_empty(const json_t *value)
{
    return json_is_false(value) || (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0);
}

/* Models also send an object or array as a string of JSON. */
static json_t *unquoted(struct decoder *decoder, const struct field *field, json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || !*text || !strchr("[{", *text) || field->type < FIELD_LIST)
        return value;
    struct bytes quoted = { text, json_string_length(value) };
    json_t *inner = json_parse(decoder->arena, quoted, &(struct error){ 0 });
    return inner ? inner : value;
}

/* A lone string is read as a query's value is, which would take a program's argument apart. */
static bool has_query_syntax(enum field_type type, const json_t *value)
{
    const char *marks = type == FIELD_LIST ? "," : type == FIELD_MAP ? "&%" : "";
    return json_is_string(value) && strpbrk(json_string_value(value), marks);
}

static int decode_value(struct decoder *decoder, const struct field *field, json_t *value,
                        struct error *err)
{
    void *slot = (char *)decoder->args + field->offset;
    bool lenient = decoder->audience == FOR_MCP;
    enum field_type type = field->type;
    value = lenient ? unquoted(decoder, field, value) : value;

    if (type == FIELD_UNBUILT)
        return is_empty(value) ? 0 : field_assign_text(field, "", NULL, decoder->args, err);
    if (type == FIELD_BYTES && json_is_string(value)) {
        struct bytes bytes = { json_string_value(value), json_string_length(value) };
        return field_assign_bytes(field, bytes, decoder->args, err);
    }
    if (type == FIELD_BOOL && json_is_boolean(value)) {
        *(struct maybe_bool *)slot = (struct maybe_bool){ true, json_is_true(value) };
        return 0;
    }
    if ((type == FIELD_INT || type == FIELD_SECONDS) && is_whole(value))
        return field_assign_int(field,
                                json_is_integer(value) ? json_integer_value(value)
                                                       : (int64_t)json_real_value(value),
                                decoder->args, err);
    if (type == FIELD_LIST && json_is_array(value))
        return decode_items(decoder, field, value, err);
    if (type == FIELD_RECORDS && json_is_array(value))
        return decode_records(decoder, field, value, slot, err);
    if (type == FIELD_MAP && json_is_object(value))
        return decode_entries(decoder, field, value, err);
    if (type == FIELD_MAP && json_is_array(value) && lenient)
        return decode_assignments(decoder, field, value, err);

    bool is_textual =
        type == FIELD_TEXT || type == FIELD_CHOICE || type == FIELD_TIME || type == FIELD_SECONDS;
    bool is_plain =
        !json_is_object(value) && !json_is_array(value) && !has_query_syntax(type, value);
    if (lenient ? !is_plain : !is_textual || !json_is_string(value))
        return error_set(err, ERR_INVALID, "must be %s, not %s", expected[type], kind_of(value));
    const char *text = text_of(decoder, value, true, err);
    return text ? field_assign_text(field, text, decoder->arena, decoder->args, err) : -1;
}

static int refuse_unknown(const struct field *fields, const char *name, struct error *err)
{
    auto_buffer struct buffer known = { 0 };
    for (const struct field *field = fields; field && field->name; field++) {
        if (field->audience != FOR_REST)
            buffer_printf(&known, "%s%s", known.len ? ", " : "", field->name);
    }
    return error_set(err, ERR_INVALID, "there is no argument '%s'; the arguments are: %s", name,
                     known.len ? known.data : "none");
}

/* Some models fill in every argument, with "" for those that they have no use for. */
static bool is_left_blank(const struct field *field, const json_t *value, enum audience audience)
{
    return audience == FOR_MCP && field && field->type != FIELD_BYTES && json_is_string(value) &&
           json_string_length(value) == 0;
}

static size_t count_fields(const struct field *fields)
{
    size_t count = 0;
    while (fields && fields[count].name)
        count++;
    return count;
}

static int decode_member(struct decoder *decoder, const struct field *field, const char *name,
                         json_t *value, struct error *err)
{
    if (field->type != FIELD_OBJECT || !json_is_object(value))
        return decode_value(decoder, field, value, err) < 0
                   ? error_set(err, err->code, "%s %s", name, err->message)
                   : 0;
    if (fields_decode(field->members, value, decoder->audience, decoder->arena, decoder->args,
                      err) < 0)
        return error_set(err, err->code, "%s.%s", name, err->message);
    return 0;
}

int fields_decode(const struct field *fields, json_t *object, enum audience audience,
                  struct arena *arena, void *args, struct error *err)
{
    struct decoder decoder = { audience, arena, args };
    const json_t **given = ARENA_NEW(arena, const json_t *, count_fields(fields));
    size_t unknown = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const struct field *field = field_find(fields, name, audience);
        if (json_is_null(value) && field && field->null_is_zero)
            field_assign_int(field, 0, args, err);
        if (json_is_null(value) || is_left_blank(field, value, audience))
            continue;
        if (!field && audience == FOR_MCP)
            return refuse_unknown(fields, name, err);
        if (!field && unknown++ < MAX_LOGGED_UNKNOWN)
            log_warn("ignoring the unknown field '%.64s'", name);
        if (!field || json_equal(given[field - fields], value))
            continue;
        if (given[field - fields])
            return error_set(err, ERR_INVALID, "%s is given twice, under two of its names", name);
        given[field - fields] = value;
        if (decode_member(&decoder, field, name, value, err) < 0)
            return -1;
    }
    return 0;
}
