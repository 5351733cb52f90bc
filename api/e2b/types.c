/* The routes for sandbox sizes. */
#include "e2b/routes.h"
#include "service/type.h"

static int handle_list(struct request *req, UNUSED void *args, struct error *err)
{
    struct type_list types;
    if (type_list(&req->call, &types, err) < 0)
        return -1;

    json_t *items = json_array();
    for (const struct sandbox_type *type = types.items; type < types.items + types.count; type++) {
        const struct member members[] = {
            { "name", json_string(type->name) },
            { "cpuCount", json_integer(type->resources.cpu_count) },
            { "memoryMB", json_integer((json_int_t)type->resources.memory_mib) },
            { "diskSizeMB", json_integer((json_int_t)type->resources.disk_mib) },
            { "maxProcesses", json_integer(type->resources.max_processes) },
        };
        json_array_append_new(items, json_of_members(members, ARRAY_LEN(members)));
    }
    return reply_json(req, 200, items);
}

static int handle_put(struct request *req, void *args, struct error *err)
{
    return type_put(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_delete(struct request *req, void *args, struct error *err)
{
    return type_delete(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

const struct route type_routes[] = {
    { "GET", "/types", &type_list_action, handle_list, 200 },
    { "PUT", "/types/{name}", &type_put_action, handle_put, 204, .is_strict = true },
    { "DELETE", "/types/{name}", &type_delete_action, handle_delete, 204 },
    { 0 },
};
