/* The routes for egress policies. */
#include "service/egress.h"

#include "e2b/routes.h"
#include "e2b/views.h"

static int handle_change(struct request *req, void *args, struct error *err)
{
    return egress_change(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_get_default(struct request *req, UNUSED void *args, struct error *err)
{
    const Control__Egress *egress = egress_default_get(&req->call, err);
    if (!egress)
        return -1;
    json_t *view = view_egress_lists(egress);
    json_object_set_new(view, "allowInternetAccess", json_boolean(!egress->off));
    return reply_json(req, 200, view);
}

static int handle_set_default(struct request *req, void *args, struct error *err)
{
    return egress_default_set(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

/* Strict, since a mistyped field would count as omitted and open the network. */
const struct route egress_routes[] = {
    { "PUT", "/sandboxes/{sandboxID}/network", &egress_change_action, handle_change, 204,
      .is_strict = true },
    { "GET", "/tenant/network", &egress_default_get_action, handle_get_default, 200 },
    { "PUT", "/tenant/network", &egress_default_set_action, handle_set_default, 204,
      .is_strict = true },
    { 0 },
};
