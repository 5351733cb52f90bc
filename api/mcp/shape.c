#include "mcp/shape.h"

static json_t *schema_of(const struct shape *shape)
{
    static const char *const names[] = {
        [SHAPE_TEXT] = "string",  [SHAPE_INT] = "integer", [SHAPE_NUMBER] = "number",
        [SHAPE_BOOL] = "boolean", [SHAPE_MAP] = "object",  [SHAPE_OBJECT] = "object",
    };
    const char *type = names[shape->type];
    json_t *schema = shape->members ? shapes_schema(shape->members) : json_object();
    json_object_set_new(schema, "type",
                        shape->flags & NULLABLE ? json_pack("[ss]", type, "null")
                                                : json_string(type));
    return shape->flags & REPEATED ? json_pack("{ss so}", "type", "array", "items", schema)
                                   : schema;
}

json_t *shapes_schema(const struct shape *members)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct shape *member = members; member->name; member++) {
        json_object_set_new(properties, member->name, schema_of(member));
        if (!(member->flags & OPTIONAL))
            json_array_append_new(required, json_string(member->name));
    }
    return json_pack("{ss so so}", "type", "object", "properties", properties, "required",
                     required);
}
