#include "http/openapi.h"

#include "base/text.h"
#include "core/field_json.h"

static const char skeleton[] =
    "{\"openapi\": \"3.1.0\", \"info\": {\"title\": \"Paddock\", \"version\": \"" PADDOCK_VERSION
    "\"}, \"paths\": {}, \"components\": {"
    " \"securitySchemes\": {"
    "  \"ApiKey\": {\"type\": \"apiKey\", \"in\": \"header\", \"name\": \"X-API-Key\"},"
    "  \"Bearer\": {\"type\": \"http\", \"scheme\": \"bearer\"},"
    "  \"AccessToken\": {\"type\": \"apiKey\", \"in\": \"header\", \"name\": \"X-Access-Token\"}},"
    " \"responses\": {\"Error\": {\"description\": \"A failure, with a message that names its "
    "cause.\","
    "  \"content\": {\"application/json\": {\"schema\": {\"type\": \"object\", \"properties\": {"
    "   \"code\": {\"type\": [\"integer\", \"string\"]}, \"message\": {\"type\": \"string\"},"
    "   \"error_code\": {\"type\": \"string\"}}}}}}}}}";

static json_t *parameter(const char *name, const char *place, bool required, json_t *schema)
{
    return json_pack("{ss ss sb so}", "name", name, "in", place, "required", required, "schema",
                     schema);
}

/* Moves the fields that the path names out of `schema`, into parameters. */
static void add_path_parameters(const struct route *route, json_t *schema, json_t *parameters)
{
    json_t *properties = json_object_get(schema, "properties");
    json_t *required = json_object_get(schema, "required");
    for (const char *at = strchr(route->path, '{'); at; at = strchr(at + 1, '{')) {
        auto_free char *name = xmemdup(at + 1, strcspn(at + 1, "}"));
        const struct field *field = field_find(route->action->fields, name, FOR_REST);
        json_t *shape = field ? field_schema(field, FOR_REST) : json_pack("{ss}", "type", "string");
        json_array_append_new(parameters, parameter(name, "path", true, shape));

        const char *member = field ? field_name(field, FOR_REST) : name;
        json_object_del(properties, member);
        for (size_t i = json_array_size(required); i-- > 0;) {
            if (text_equal(json_string_value(json_array_get(required, i)), member))
                json_array_remove(required, i);
        }
    }
}

static void add_query_parameters(const struct route *route, json_t *schema, json_t *parameters)
{
    const char *name;
    json_t *shape;
    json_object_foreach (json_object_get(schema, "properties"), name, shape) {
        const struct field *field = field_find(route->action->fields, name, FOR_REST);
        if (field->type == FIELD_MAP)
            shape = json_pack("{ss so}", "type", "string", "description",
                              json_sprintf("%s As key=value&key=value.", field->help));
        else
            json_incref(shape);
        json_array_append_new(parameters, parameter(name, "query", field->required, shape));
    }
}

static json_t *security_of(const struct front *front, const struct route *route)
{
    if (route->action->scope == SCOPE_PUBLIC && !front->authenticate)
        return json_array();
    json_t *ways = json_pack("[{s[]} {s[]}]", "ApiKey", "Bearer");
    if (front->takes_access_token)
        json_array_append_new(ways, json_pack("{s[]}", "AccessToken"));
    return ways;
}

static json_t *describe(const struct front *front, const struct route *route)
{
    json_auto_t *schema = fields_schema(route->action->fields, FOR_REST);
    json_t *parameters = json_array(), *body = NULL;
    add_path_parameters(route, schema, parameters);

    bool has_body = route->method[0] == 'P'; /* POST, PUT, PATCH */
    if (!has_body || route->body != BODY_FIELDS)
        add_query_parameters(route, schema, parameters);
    if (has_body && route->body != BODY_FIELDS)
        body = json_pack("{s{s{}}}", "content", "*/*");
    else if (has_body)
        body = json_pack("{s{s{sO}}}", "content", "application/json", "schema", schema);

    char status[16];
    snprintf(status, sizeof status, "%u", route->status);
    const struct member members[] = {
        { "summary", json_string(route->action->summary) },
        { "x-scope", json_string(scope_name(route->action->scope)) },
        { "security", security_of(front, route) },
        { "parameters", parameters },
        { "requestBody", body },
        { "responses", json_pack("{s{ss} s{ss}}", status, "description",
                                 MHD_get_reason_phrase_for(route->status), "default", "$ref",
                                 "#/components/responses/Error") },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static void add_route(json_t *paths, const struct front *front, const struct route *route)
{
    if (text_equal(route->method, "*") || strchr(route->path, '*') || route->status == 501)
        return;
    auto_free char *method = text_lower(xstrdup(route->method));

    if (!json_object_get(paths, route->path))
        json_object_set_new(paths, route->path, json_object());
    json_object_set_new(json_object_get(paths, route->path), method, describe(front, route));
}

json_t *openapi_document(void)
{
    json_t *document = json_loads(skeleton, 0, NULL);
    for (const struct front *const *front = fronts; *front; front++) {
        for (const struct route *const *table = (*front)->tables; *table; table++) {
            for (const struct route *route = *table; route->method; route++)
                add_route(json_object_get(document, "paths"), *front, route);
        }
    }
    return document;
}

static int handle_document(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    return reply_json(req, 200, openapi_document());
}

static const struct action openapi_action = { "openapi", "Describe every route.", SCOPE_PUBLIC };

const struct route openapi_routes[] = {
    { "GET", "/openapi.json", &openapi_action, handle_document, 200 },
    { 0 },
};
