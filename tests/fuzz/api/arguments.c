/* A Connect frame, a REST body or a tool's arguments, into every type of field. */
#include "core/field_json.h"
#include "envd/connect.h"
#include "fuzz.h"

struct args {
    const char *text;
    struct bytes bytes;
    struct maybe_int number, seconds, choice, time;
    struct maybe_bool flag;
    struct texts list;
    struct pairs map;
    struct records records;
};

#define AT(member) offsetof(struct args, member)

static const struct field members[] = {
    { "text", FIELD_TEXT, AT(text), .max = 8, .required = true },
    { "number", FIELD_INT, AT(number), .min = -5, .max = 5, .null_is_zero = true },
    { 0 },
};

static const struct field fields[] = {
    { "text", FIELD_TEXT, AT(text), .rest_name = "words", .max = 8 },
    { "bytes", FIELD_BYTES, AT(bytes), .max = 8 },
    { "number", FIELD_INT, AT(number), .min = -5, .max = 5 },
    { "seconds", FIELD_SECONDS, AT(seconds), .max = 3600 },
    { "choice", FIELD_CHOICE, AT(choice), .choices = (const char *const[]){ "a", "b_c", NULL } },
    { "time", FIELD_TIME, AT(time) },
    { "flag", FIELD_BOOL, AT(flag) },
    { "list", FIELD_LIST, AT(list), .max = 3 },
    { "map", FIELD_MAP, AT(map), .max = 16 },
    { "object", FIELD_OBJECT, .members = members },
    { "records", FIELD_RECORDS, AT(records), .max = 2, .members = members,
      .record_size = sizeof(struct args) },
    { "unbuilt", FIELD_UNBUILT },
    { 0 },
};

static size_t checked_len(const char *text)
{
    assert(utf8_is_valid(text, strlen(text)));
    return strlen(text);
}

static void check_scalars(const struct args *args)
{
    assert(checked_len(args->text ?: "") <= 8);
    assert(args->number.value >= -5 && args->number.value <= 5);
    assert(args->seconds.value >= 0 && args->seconds.value <= 3600);
    assert(args->choice.value == 0 || args->choice.value == 1);
}

static void check_bounds(const struct args *args)
{
    check_scalars(args);
    assert(args->bytes.len <= 8 && args->list.count <= 3 && args->records.count <= 2);
    for (size_t i = 0; i < args->list.count; i++)
        checked_len(args->list.items[i]);
    size_t map_len = 0;
    for (size_t i = 0; i < args->map.count; i++)
        map_len += checked_len(args->map.items[i].key) + checked_len(args->map.items[i].value);
    assert(map_len <= 16);
    for (size_t i = 0; i < args->records.count; i++) {
        if (!args->records.items[i].fault)
            check_scalars(args->records.items[i].args);
    }
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct error err = { 0 };
    struct bytes message = input;
    int found = envelope_find(input, KIB, &message, &err);
    if (succeeds(found, &err) && found)
        assert(message.len <= KIB && ENVELOPE_HEADER_LEN + message.len <= input.len);

    struct args strict = { 0 }, lenient = { 0 };
    if (succeeds(connect_decode(message, fields, arena, &strict, &err) ? 0 : -1, &err))
        check_bounds(&strict);
    json_t *object = json_parse(arena, message, &err);
    if (json_is_object(object) &&
        succeeds(fields_decode(fields, object, FOR_MCP, arena, &lenient, &err), &err))
        check_bounds(&lenient);
}
