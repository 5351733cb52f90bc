/*
 * An action's arguments, described once. The table drives decoding into a struct, the MCP schema
 * and OpenAPI (core/field_json.h). Names match in any case and with or without `_`.
 */
#pragma once

#include "base/error.h"
#include "base/pairs.h"

struct maybe_int {
    bool set;
    int64_t value;
};

struct maybe_bool {
    bool set, value;
};

struct texts {
    const char **items;
    size_t count;
};

/* One that is malformed has a `fault` and partial `args`, and does not spoil the others. */
struct record {
    void *args;
    const char *fault;
};

struct records {
    struct record *items;
    size_t count;
};

#define VALUE_OR(maybe, fallback) ((maybe).set ? (maybe).value : (fallback))

enum field_type {
    FIELD_TEXT,    /* const char *: UTF-8 without NUL; `max` bytes, by default 4,096 */
    FIELD_BYTES,   /* struct bytes: may hold NUL; `max` bytes, if set; NULL `data` if absent */
    FIELD_INT,     /* struct maybe_int, from `min` to `max` */
    FIELD_SECONDS, /* the same, perhaps written as a duration such as "30m" */
    FIELD_BOOL,    /* struct maybe_bool */
    FIELD_CHOICE,  /* struct maybe_int: the position in `choices` */
    FIELD_TIME,    /* struct maybe_int: Unix milliseconds, written as RFC 3339 */
    FIELD_LIST,    /* struct texts, at most `max` of them; numbers are taken as text */
    FIELD_MAP,     /* struct pairs, at most `max` bytes in all */
    FIELD_OBJECT,  /* a JSON object whose `members` land in the same struct */
    FIELD_RECORDS, /* struct records, at most `max`: `members` fill `record_size` bytes for each */
    FIELD_UNBUILT, /* known from E2B but not supported: refused unless it is empty */
};

enum audience {
    FOR_ALL,
    FOR_REST,
    FOR_MCP,
};

struct field {
    const char *name; /* snake_case; NULL ends the table */
    enum field_type type;
    size_t offset;
    const char *help;
    const char *rest_name; /* where E2B has another name; both are accepted everywhere */
    int64_t min, max;
    bool required;
    bool null_is_zero; /* otherwise null is absent */
    enum audience audience;
    const char *const *choices; /* ends with NULL */
    const struct field *members;
    size_t record_size;
};

/* NULL if there is none of that name for this audience. */
const struct field *field_find(const struct field *fields, const char *name,
                               enum audience audience);
const char *field_name(const struct field *field, enum audience audience);

/*
 * Sets a field from text, as a query string has it: a list is joined by commas, a map is
 * `key=value&key=value`. Text is borrowed. Messages leave naming the field to the caller.
 */
int field_assign_text(const struct field *field, const char *text, struct arena *arena, void *args,
                      struct error *err);
int field_assign_int(const struct field *field, int64_t value, void *args, struct error *err);
int field_assign_bytes(const struct field *field, struct bytes value, void *args,
                       struct error *err);
int field_append_item(const struct field *field, const char *item, struct arena *arena, void *args,
                      struct error *err);
int field_append_pair(const struct field *field, struct pair pair, struct arena *arena, void *args,
                      struct error *err);

/* field_assign_text for each parameter of a query. */
int fields_decode_texts(const struct field *fields, const struct pairs *texts, struct arena *arena,
                        void *args, struct error *err);
int fields_check_required(const struct field *fields, enum audience audience, const void *args,
                          struct error *err);
