/* /nodes, which are the operator's, but for the route by which a node joins. */
#include "admin/routes.h"
#include "base/text.h"
#include "service/node.h"
#include "service/node_join.h"
#include "tls/bridge.h"

static json_t *time_or_absent(int64_t unix_ms)
{
    return unix_ms ? json_of_time(unix_ms) : NULL;
}

static json_t *view_node(const struct node_report *node)
{
    const struct member members[] = {
        { "nodeID", json_of_text(node->id) },
        { "name", json_of_text(node->name) },
        { "region", json_of_text(node->region) },
        { "state", json_string(node->state) },
        { "health", json_string(node->health) },
        { "problem", json_of_text(node->problem) },
        { "software", json_of_text(node->software) },
        { "address", json_of_text(tls_address_place(node->control_url)) },
        { "runtimes", json_of_list(node->runtimes) },
        { "templates", json_of_list(node->templates) },
        { "cpuCount", json_integer(node->cpu_count) },
        { "memoryMB", json_integer(node->memory_mib) },
        { "gpuCount", json_integer(node->gpu_count) },
        { "reserved",
          json_pack("{sI sI sI}", "gpuCount", (json_int_t)node->reserved_gpus, "cpuCount",
                    (json_int_t)node->reserved_cpus, "memoryMB", (json_int_t)node->reserved_mib) },
        { "running", json_integer(node->running) },
        { "paused", json_integer(node->paused) },
        { "unmovable", json_integer(node->unmovable) },
        { "quarantined", json_integer(node->quarantined) },
        { "joinedAt", json_of_time(node->joined_ms) },
        { "seenAt", time_or_absent(node->seen_ms) },
        { "silentSince", time_or_absent(node->silent_ms) },
        { "drainStartedAt", time_or_absent(node->drain_started_ms) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *view_resident(const struct resident *resident)
{
    const struct member members[] = {
        { "sandboxID", json_of_text(resident->sandbox_id) },
        { "tenant", json_of_text(resident->tenant) },
        { "state", json_of_text(resident->state) },
        { "memoryMB", resident->tenant ? json_integer(resident->memory_mib) : NULL },
        { "cannotMove", json_of_text(resident->cannot_move) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *view_gpus(const struct node_detail *node)
{
    json_t *views = json_array();
    for (const struct gpu_report *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        json_array_append_new(views, json_pack("{ss ss sI ss*}", "id", gpu->id, "name", gpu->name,
                                               "memoryMB", (json_int_t)gpu->memory_mib, "sandboxID",
                                               gpu->sandbox_id));
    return views;
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct node_report *nodes;
    size_t count;
    if (node_list(&req->call, args, &nodes, &count, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, view_node(&nodes[i]));
    return reply_json(req, 200, items);
}

static int handle_get(struct request *req, void *args, struct error *err)
{
    struct node_detail node;
    if (node_get(&req->call, args, &node, err) < 0)
        return -1;
    json_t *view = view_node(&node.report), *known = json_array(), *quarantined = json_array();
    json_object_set_new(view, "gpus", view_gpus(&node));
    for (size_t i = 0; i < node.resident_count; i++)
        json_array_append_new(node.residents[i].tenant ? known : quarantined,
                              view_resident(&node.residents[i]));
    json_object_set_new(view, "sandboxes", known);
    json_object_set_new(view, "quarantinedSandboxes", quarantined);
    return reply_json(req, 200, view);
}

static int change_state(struct request *req, void *args, const char *state, struct error *err)
{
    return node_set_state(&req->call, args, state, err) < 0 ? -1 : handle_get(req, args, err);
}

static int handle_cordon(struct request *req, void *args, struct error *err)
{
    return change_state(req, args, "cordoned", err);
}

static int handle_uncordon(struct request *req, void *args, struct error *err)
{
    return change_state(req, args, "active", err);
}

static int handle_drain(struct request *req, void *args, struct error *err)
{
    return change_state(req, args, "draining", err);
}

static int handle_remove(struct request *req, void *args, struct error *err)
{
    return node_remove(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_release(struct request *req, void *args, struct error *err)
{
    return node_release(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_token(struct request *req, void *args, struct error *err)
{
    struct node_token made;
    if (node_token_make(&req->call, args, &made, err) < 0)
        return -1;
    return reply_json(req, 201,
                      json_pack("{ss ss so}", "token", made.token, "region", made.region,
                                "expiresAt", json_of_time(made.expires_ms)));
}

static int handle_join(struct request *req, void *args, struct error *err)
{
    const char *region;
    if (node_join(&req->call, args, &region, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{ss}", "region", region));
}

const struct route node_routes[] = {
    { "GET", "/nodes", &node_list_action, handle_list, 200 },
    { "POST", "/nodes/tokens", &node_token_action, handle_token, 201, .is_strict = true },
    { "POST", "/nodes/join", &node_join_action, handle_join, 200, .max_body = 16 * KIB },
    { "GET", "/nodes/{nodeID}", &node_get_action, handle_get, 200 },
    { "DELETE", "/nodes/{nodeID}", &node_remove_action, handle_remove, 204, .is_strict = true },
    { "POST", "/nodes/{nodeID}/cordon", &node_cordon_action, handle_cordon, 200,
      .is_strict = true },
    { "POST", "/nodes/{nodeID}/uncordon", &node_uncordon_action, handle_uncordon, 200,
      .is_strict = true },
    { "POST", "/nodes/{nodeID}/drain", &node_drain_action, handle_drain, 200, .is_strict = true },
    { "DELETE", "/nodes/{nodeID}/quarantined", &node_release_action, handle_release, 204 },
    { 0 },
};
