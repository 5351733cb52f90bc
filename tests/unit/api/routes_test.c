#include <criterion/criterion.h>
#include <strings.h>

#include "base/text.h"
#include "http/openapi.h"

TestSuite(routes, .timeout = 10);

static json_t *find_operation(json_t *paths, const struct route *route)
{
    const char *method;
    json_t *operation;
    json_object_foreach (json_object_get(paths, route->path), method, operation) {
        if (strcasecmp(method, route->method) == 0)
            return operation;
    }
    return NULL;
}

/* Returns whether the route belongs in the document. */
static bool check_route(json_t *paths, const struct route *route)
{
    cr_expect_neq(route->action->scope, SCOPE_NONE, "%s has no scope", route->path);
    if (text_equal(route->method, "*") || strchr(route->path, '*') || route->status == 501)
        return false;

    json_t *operation = find_operation(paths, route);
    cr_assert_not_null(operation, "%s %s is not described", route->method, route->path);
    cr_expect_not(text_is_empty(json_string_value(json_object_get(operation, "summary"))));
    for (const char *at = strchr(route->path, '{'); at; at = strchr(at + 1, '{')) {
        auto_free char *name = xmemdup(at + 1, strcspn(at + 1, "}"));
        cr_expect_not_null(field_find(route->action->fields, name, FOR_REST),
                           "%s: no field takes {%s}", route->path, name);
    }
    return true;
}

Test(routes, openapi_and_the_tables_agree)
{
    json_auto_t *document = openapi_document();
    json_t *paths = json_object_get(document, "paths"), *item;
    size_t routes = 0, operations = 0;
    for (const struct front *const *front = fronts; *front; front++) {
        for (const struct route *const *table = (*front)->tables; *table; table++) {
            for (const struct route *route = *table; route->method; route++)
                routes += check_route(paths, route);
        }
    }
    const char *path;
    json_object_foreach (paths, path, item)
        operations += json_object_size(item);
    cr_expect_gt(routes, 30);
    cr_expect_eq(operations, routes, "two routes share a method and path");
}
