#include "service/node.h"

#include <inttypes.h>

#define AT(member) offsetof(struct node_args, member)
/* clang-format off */
#define NODE_FIELD { "node_id", FIELD_TEXT, AT(node), "A node's id or name.", "nodeID", .required = true }
#define NODE_ACTION(name, summary, fields) { name, summary, SCOPE_FLEET, fields, sizeof(struct node_args) }
/* clang-format on */

static const struct field node_fields[] = { NODE_FIELD, { 0 } };

static const struct field list_fields[] = {
    { "region", FIELD_TEXT, AT(region), "Only those in this region." },
    { 0 },
};

static const struct field remove_fields[] = {
    NODE_FIELD,
    { "force", FIELD_BOOL, AT(force), "Also if it has sandboxes, which are then lost." },
    { 0 },
};

const struct action node_list_action =
    NODE_ACTION("node.list", "List the nodes, with their capacity and health.", list_fields);
const struct action node_get_action =
    NODE_ACTION("node.get", "Describe a node and the sandboxes on it.", node_fields);
const struct action node_cordon_action =
    NODE_ACTION("node.cordon", "Give a node no new sandboxes.", node_fields);
const struct action node_uncordon_action =
    NODE_ACTION("node.uncordon", "End a cordon or a drain.", node_fields);
const struct action node_drain_action =
    NODE_ACTION("node.drain", "Move a node's sandboxes to others.", node_fields);
const struct action node_remove_action =
    NODE_ACTION("node.remove", "Revoke a node's credential and forget it.", remove_fields);
const struct action node_release_action =
    NODE_ACTION("node.release", "Kill a node's quarantined sandboxes.", node_fields);

int node_list(struct call *call, const struct node_args *args, struct node_report **out,
              size_t *count, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_nodes_report(db, args->region, NULL, call->arena, out, count, err) : -1;
}

static const struct node_report *find(struct call *call, struct store *db, const char *id_or_name,
                                      struct error *err)
{
    struct node_report *found;
    size_t count;
    if (!db || store_nodes_report(db, NULL, id_or_name, call->arena, &found, &count, err) < 0)
        return NULL;
    if (count == 0)
        error_format(err, ERR_NOT_FOUND, "node '%s' was not found", id_or_name);
    return count ? found : NULL;
}

/* Leaves a transaction open that holds the audit row. */
static const struct node_report *begin_change(struct call *call, struct store *db,
                                              const char *id_or_name, struct error *err)
{
    const struct node_report *node = find(call, db, id_or_name, err);
    if (!node || store_begin(db, err) < 0 || call_audit(call, db, NULL, node->name, err) < 0)
        return NULL;
    return node;
}

int node_get(struct call *call, const struct node_args *args, struct node_detail *out,
             struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    const struct node_report *node = find(call, db, args->node, err);
    if (!node)
        return -1;
    out->report = *node;
    if (store_gpus_report(db, node->id, call->arena, &out->gpus, &out->gpu_count, err) < 0)
        return -1;
    return store_node_residents(db, node->id, call->arena, &out->residents, &out->resident_count,
                                err);
}

int node_set_state(struct call *call, const struct node_args *args, const char *state,
                   struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    const struct node_report *node = begin_change(call, db, args->node, err);
    if (!node || store_node_set_state(db, node->id, state, err) < 0)
        return -1;
    return store_commit(db, err);
}

/* Closed first, so that nothing is placed on it between the count and the commit. */
static int check_empty(struct call *call, struct store *db, const char *id, struct error *err)
{
    const struct node_report *node =
        store_node_set_state(db, id, "cordoned", err) < 0 ? NULL : find(call, db, id, err);
    if (!node)
        return -1;
    int64_t count = node->running + node->paused + node->quarantined;
    if (count)
        return error_set(err, ERR_CONFLICT,
                         "node '%s' has %" PRId64 " sandboxes: drain it, or use force to lose them",
                         node->name, count);
    if (node->sole_copies)
        return error_set(err, ERR_CONFLICT,
                         "node '%s' has the only copy of %" PRId64
                         " templates or snapshots: delete "
                         "them, have its --storage take them, or use force to lose them",
                         node->name, node->sole_copies);
    return 0;
}

int node_remove(struct call *call, const struct node_args *args, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    const struct node_report *node = begin_change(call, db, args->node, err);
    if (!node || (!args->force.value && check_empty(call, db, node->id, err) < 0) ||
        store_node_remove(db, node->id, err) < 0)
        return -1;
    return store_commit(db, err);
}

int node_release(struct call *call, const struct node_args *args, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    const struct node_report *node = begin_change(call, db, args->node, err);
    if (!node || store_node_doom_quarantined(db, node->id, err) < 0)
        return -1;
    return store_commit(db, err);
}
