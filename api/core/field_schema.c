#include "core/field_json.h"

static json_t *typed(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static json_t *strings_in(const char *container, const char *keyword)
{
    return json_pack("{ss so}", "type", container, keyword, typed("string"));
}

static json_t *choice_schema(const struct field *field)
{
    json_t *choices = json_array();
    for (const char *const *choice = field->choices; *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss so}", "type", "string", "enum", choices);
}

static json_t *shape_of(const struct field *field, enum audience audience)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_BYTES:
    case FIELD_TIME:
        return typed("string");
    case FIELD_INT:
    case FIELD_SECONDS:
        return json_pack("{ss sI sI}", "type", "integer", "minimum", (json_int_t)field->min,
                         "maximum", (json_int_t)field->max);
    case FIELD_BOOL:
        return typed("boolean");
    case FIELD_CHOICE:
        return choice_schema(field);
    case FIELD_LIST:
        return strings_in("array", "items");
    case FIELD_MAP:
        /* Some MCP clients refuse a schema under additionalProperties. */
        return audience == FOR_MCP ? strings_in("array", "items")
                                   : strings_in("object", "additionalProperties");
    case FIELD_OBJECT:
        return fields_schema(field->members, audience);
    case FIELD_RECORDS:
        return json_pack("{ss so so*}", "type", "array", "items",
                         fields_schema(field->members, audience), "maxItems",
                         audience == FOR_MCP ? NULL : json_integer(field->max));
    case FIELD_UNBUILT:
        return json_pack("{ss}", "description", "Not supported: answered with 501 unless empty.");
    }
    abort();
}

json_t *field_schema(const struct field *field, enum audience audience)
{
    json_t *schema = shape_of(field, audience);
    bool as_assignments = field->type == FIELD_MAP && audience == FOR_MCP;
    if (field->help)
        json_object_set_new(
            schema, "description",
            json_sprintf("%s%s", field->help, as_assignments ? " Each is KEY=value." : ""));
    return schema;
}

json_t *fields_schema(const struct field *fields, enum audience audience)
{
    json_t *properties = json_object();
    json_auto_t *required = json_array();
    for (const struct field *field = fields; field && field->name; field++) {
        if (field->audience != FOR_ALL && field->audience != audience)
            continue;
        const char *name = field_name(field, audience);
        json_object_set_new(properties, name, field_schema(field, audience));
        if (field->required)
            json_array_append_new(required, json_string(name));
    }
    return json_pack("{ss so sO*}", "type", "object", "properties", properties, "required",
                     json_array_size(required) ? required : NULL);
}
