/* /tenant, the caller's own, and /tenants, which are the operator's. */
#include "admin/routes.h"
#include "e2b/routes.h"
#include "service/tenant.h"

static json_t *view_amounts(const struct amounts *amounts, enum quota end)
{
    json_t *view = json_object();
    for (enum quota quota = 0; quota < end; quota++) {
        int64_t amount = amounts->of[quota];
        json_object_set_new(view, field_name(&quota_fields[quota], FOR_REST),
                            amount == UNLIMITED ? json_null() : json_integer(amount));
    }
    return view;
}

static json_t *view_tenant(const struct tenant *tenant, const struct amounts *holdings)
{
    const struct member members[] = {
        { "tenantID", json_string(tenant->id) },
        { "name", json_of_text(tenant->name) },
        { "createdAt", json_of_time(tenant->created_us / 1000) },
        { "auditCommands", json_boolean(tenant->audits_commands) },
        { "quotas", view_amounts(&tenant->quotas, QUOTA_COUNT) },
        { "used", holdings ? view_amounts(holdings, QUOTA_TIMEOUT_S) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int reply_report(struct request *req, const struct tenant_report *report)
{
    return reply_json(req, req->route->status, view_tenant(&report->tenant, &report->holdings));
}

static int handle_create(struct request *req, void *args, struct error *err)
{
    struct tenant_report report;
    return tenant_create(&req->call, args, &report, err) < 0 ? -1 : reply_report(req, &report);
}

static int handle_get(struct request *req, void *args, struct error *err)
{
    struct tenant_report report;
    return tenant_get(&req->call, args, &report, err) < 0 ? -1 : reply_report(req, &report);
}

static int handle_update(struct request *req, void *args, struct error *err)
{
    struct tenant_report report;
    return tenant_update(&req->call, args, &report, err) < 0 ? -1 : reply_report(req, &report);
}

static int handle_delete(struct request *req, void *args, struct error *err)
{
    return tenant_delete(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct tenant_list list;
    if (tenant_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_tenant(&list.items[i], NULL));
    return reply_page(req, items, list.next_token);
}

const struct route tenant_routes[] = {
    { "GET", "/tenant", &own_tenant_get_action, handle_get, 200 },
    { "PATCH", "/tenant", &own_tenant_update_action, handle_update, 200, .is_strict = true },
    { "POST", "/tenants", &tenant_create_action, handle_create, 201, .is_strict = true },
    { "GET", "/tenants", &tenant_list_action, handle_list, 200 },
    { "GET", "/tenants/{name}", &tenant_get_action, handle_get, 200 },
    { "PATCH", "/tenants/{name}", &tenant_update_action, handle_update, 200, .is_strict = true },
    { "DELETE", "/tenants/{name}", &tenant_delete_action, handle_delete, 204 },
    { 0 },
};
