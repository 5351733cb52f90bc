#include "base/clock.h"
#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

#define WATCH_MS 500

struct node_options {
    const char *region, *ttl;
    bool force, no_wait;
    int64_t timeout_ms, node_count;
};

#define OPTION(member) offsetof(struct node_options, member), .flag_only = true
#define ONE_NODE .operands = "NODE", .min_operands = 1, .max_operands = 1
#define WITH(table) .settings = (table), .options_size = sizeof(struct node_options)

static int call_node(const struct call *call, const char *method, const char *suffix,
                     json_t **reply, struct error *err)
{
    const char *path = rest_path(call->client, "/nodes/", call->operands[0], suffix);
    return rest_call(call->client, method, path, NULL, reply, err);
}

static int run_token(struct call *call, struct error *err)
{
    const struct node_options *options = call->options;
    auto_json json_t *body = json_object();
    auto_json json_t *made = NULL;
    if (options->node_count)
        json_object_set_new(body, "nodes", json_integer(options->node_count));
    if (json_put_text(body, "region", options->region, "--region", err) < 0 ||
        put_duration(body, "ttlSeconds", options->ttl, "--ttl", err) < 0 ||
        rest_call(call->client, "POST", "/nodes/tokens", body, &made, err) < 0)
        return -1;
    print_made(call, made, "token");
    return 0;
}

static void format_reserved(struct buffer *out, const json_t *reserved)
{
    table_mebibytes(out, json_object_get(reserved, "memoryMB"));
}

static void format_unless_zero(struct buffer *out, const json_t *count)
{
    if (json_integer_value(count))
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(count));
}

static int run_list(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "NAME", "name" },
        { "REGION", "region" },
        { "STATE", "state" },
        { "HEALTH", "health" },
        { "RUNNING", "running" },
        { "PAUSED", "paused" },
        { "QUARANTINED", "quarantined", format_unless_zero },
        { "CPUS", "cpuCount" },
        { "GPUS", "gpuCount", format_unless_zero },
        { "MEMORY", "memoryMB", table_mebibytes },
        { "PROMISED", "reserved", format_reserved },
        { "RUNTIMES", "runtimes" },
        { "PROBLEM", "problem" },
        { 0 },
    };
    const struct node_options *options = call->options;
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path, "/nodes");
    rest_add_parameter(&path, "region", options->region);
    return print_list(call, path.data, columns, "no nodes", err);
}

static void print_sandboxes(const json_t *sandboxes)
{
    static const struct column columns[] = {
        { "SANDBOX", "sandboxID" },
        { "TENANT", "tenant" },
        { "STATE", "state" },
        { "MEMORY", "memoryMB", table_mebibytes },
        { "CANNOT MOVE", "cannotMove" },
        { 0 },
    };
    table_print(columns, sandboxes, "no sandboxes");
}

static void print_gpus(const json_t *gpus)
{
    static const struct column columns[] = {
        { "GPU", "id" },
        { "MODEL", "name" },
        { "MEMORY", "memoryMB", table_mebibytes },
        { "HELD BY", "sandboxID" },
        { 0 },
    };
    if (json_array_size(gpus) == 0)
        return;
    table_print(columns, gpus, "");
    putchar('\n');
}

static int run_get(struct call *call, struct error *err)
{
    auto_json json_t *node = NULL;
    if (call_node(call, "GET", "", &node, err) < 0)
        return -1;
    if (call->json) {
        json_print(node);
        return 0;
    }
    auto_json json_t *known = json_incref(json_object_get(node, "sandboxes"));
    auto_json json_t *quarantined = json_incref(json_object_get(node, "quarantinedSandboxes"));
    auto_json json_t *gpus = json_incref(json_object_get(node, "gpus"));
    json_object_del(node, "gpus");
    json_object_del(node, "sandboxes");
    json_object_del(node, "quarantinedSandboxes");
    table_print_members(node);
    putchar('\n');
    print_gpus(gpus);
    print_sandboxes(known);
    if (json_array_size(quarantined)) {
        puts("\nQuarantined:");
        print_sandboxes(quarantined);
    }
    return 0;
}

static int change_state(const struct call *call, const char *suffix, struct error *err)
{
    auto_json json_t *node = NULL;
    if (call_node(call, "POST", suffix, &node, err) < 0)
        return -1;
    if (call->json)
        json_print(node);
    return 0;
}

static int run_cordon(struct call *call, struct error *err)
{
    return change_state(call, "/cordon", err);
}

static int run_uncordon(struct call *call, struct error *err)
{
    return change_state(call, "/uncordon", err);
}

static bool is_moving(const json_t *node)
{
    double left = json_number_at(node, "running") + json_number_at(node, "paused");
    return text_equal(json_text_at(node, "state"), "draining") &&
           (left == 0 || left > json_number_at(node, "unmovable"));
}

static int report_drain(const struct call *call, const json_t *node, struct error *err)
{
    const char *state = json_text_at(node, "state"), *name = json_text_at(node, "name");
    bool is_drained = text_equal(state, "drained");
    if (call->json)
        json_print(node);
    else if (is_drained)
        output_line("%s is drained", name);
    else
        print_sandboxes(json_object_get(node, "sandboxes"));

    if (is_drained)
        return 0;
    if (!text_equal(state, "draining"))
        return error_set(err, ERR_CANCELLED, "the drain of %s was called off", name);
    if (is_moving(node))
        return error_set(err, ERR_TIMEOUT, "%s is not empty yet; the drain goes on", name);
    return error_set(err, ERR_CONFLICT, "the sandboxes that are left on %s cannot move", name);
}

static int run_drain(struct call *call, struct error *err)
{
    const struct node_options *options = call->options;
    if (options->no_wait)
        return change_state(call, "/drain", err);

    int64_t deadline = options->timeout_ms ? deadline_in(options->timeout_ms) : NO_DEADLINE;
    auto_json json_t *node = NULL;
    if (call_node(call, "POST", "/drain", &node, err) < 0)
        return -1;
    while (is_moving(node) && deadline_left_ms(deadline) != 0) {
        clock_sleep_ms(WATCH_MS);
        json_decref(TAKE(node));
        if (call_node(call, "GET", "", &node, err) < 0)
            return -1;
    }
    return report_drain(call, node, err);
}

static int run_remove(struct call *call, struct error *err)
{
    const struct node_options *options = call->options;
    if (call_node(call, "DELETE", options->force ? "?force=true" : "", NULL, err) < 0)
        return -1;
    if (call->json)
        puts("{\"ok\":true}");
    return 0;
}

static int run_release(struct call *call, struct error *err)
{
    return call_node(call, "DELETE", "/quarantined", NULL, err) < 0 ? -1
           : call->json                                             ? run_get(call, err)
                                                                    : 0;
}

static const struct setting token_settings[] = {
    { "region", SETTING_TEXT, OPTION(region), .value_name = "NAME",
      .help = "Where the node will be; by default the API's region" },
    { "ttl", SETTING_TEXT, OPTION(ttl), .value_name = "TIME",
      .help = "How long the token may stay unused; 1h by default" },
    { "nodes", SETTING_INT, OPTION(node_count), .min = 1, .max = 10000,
      .help = "How many nodes may join with it; 1 by default" },
    { 0 },
};

static const struct setting list_settings[] = {
    { "region", SETTING_TEXT, OPTION(region), .value_name = "NAME", .help = "Only this region's" },
    { 0 },
};

static const struct setting drain_settings[] = {
    { "no-wait", SETTING_SWITCH, OPTION(no_wait), .help = "Return once the drain has begun" },
    { "timeout", SETTING_DURATION, OPTION(timeout_ms), .help = "Stop waiting after this long" },
    { 0 },
};

static const struct setting remove_settings[] = {
    { "force", SETTING_SWITCH, OPTION(force), .help = "Also if it has sandboxes: they are lost" },
    { 0 },
};

const struct verb verb_node_token = {
    .name = "node token",
    .summary =
        "Make a token with which a node can join\n"
        "On the node: paddock-node --dir DIR --join API-URL --join-token TOKEN",
    WITH(token_settings),
    .run = run_token,
};

const struct verb verb_node_list = {
    .name = "node list",
    .alias = "node ls",
    .summary = "List the nodes, with their capacity and health",
    WITH(list_settings),
    .run = run_list,
};

const struct verb verb_node_get = {
    .name = "node get",
    ONE_NODE,
    .summary = "Show a node and the sandboxes on it",
    .run = run_get,
};

const struct verb verb_node_cordon = {
    .name = "node cordon",
    ONE_NODE,
    .summary = "Give a node no new sandboxes",
    .run = run_cordon,
};

const struct verb verb_node_uncordon = {
    .name = "node uncordon",
    ONE_NODE,
    .summary = "End a cordon or a drain",
    .run = run_uncordon,
};

const struct verb verb_node_drain = {
    .name = "node drain",
    ONE_NODE,
    .summary = "Move a node's sandboxes to others\nFails, naming them, if some cannot move.",
    WITH(drain_settings),
    .run = run_drain,
};

const struct verb verb_node_remove = {
    .name = "node remove",
    .alias = "node rm",
    ONE_NODE,
    .summary = "Revoke a node's credential and forget it",
    WITH(remove_settings),
    .run = run_remove,
};

const struct verb verb_node_release = {
    .name = "node release",
    ONE_NODE,
    .summary = "Kill a node's quarantined sandboxes",
    .run = run_release,
};
