#include "verbs/network.h"

#include "output.h"
#include "verbs/common.h"

#define DEFAULT_PATH "/tenant/network"

struct network_options {
    struct egress_options egress;
    bool open, of_tenant;
};

#define OPTION(member) offsetof(struct network_options, member), .flag_only = true

static const struct setting settings[] = {
    EGRESS_SETTINGS(offsetof(struct network_options, egress)),
    { "open", SETTING_SWITCH, OPTION(open), .help = "Allow the whole public internet" },
    { "default", SETTING_SWITCH, OPTION(of_tenant),
      .help = "In place of a sandbox: the policy that your tenant's new sandboxes get" },
    { 0 },
};

int egress_put(json_t *body, json_t *lists, const struct egress_options *options, struct error *err)
{
    if (options->no_internet && (options->allow.count || options->deny.count))
        return error_set(err, ERR_INVALID, "--no-internet leaves nothing to --allow or --deny");
    if (options->no_internet)
        json_object_set_new(body, "allow_internet_access", json_false());
    if (options->allow.count && !options->deny.count)
        json_object_set_new(lists, "denyOut", json_pack("[s]", "0.0.0.0/0"));
    if (put_list(lists, "allowOut", &options->allow, "--allow", err) < 0)
        return -1;
    return put_list(lists, "denyOut", &options->deny, "--deny", err);
}

/* The API's words for a policy, whether it is a sandbox's or the default. */
static json_t *fetch_policy(const struct call *call, struct error *err)
{
    auto_json json_t *reply = NULL;
    if ((call->operand_count ? call_sandbox(call, "GET", "", NULL, &reply, err)
                             : rest_call(call->client, "GET", DEFAULT_PATH, NULL, &reply, err)) < 0)
        return NULL;
    const json_t *lists = json_object_get(reply, "network") ?: reply;
    return json_pack("{sO* sO* sO*}", "allowInternetAccess",
                     json_object_get(reply, "allowInternetAccess"), "allowOut",
                     json_object_get(lists, "allowOut"), "denyOut",
                     json_object_get(lists, "denyOut"));
}

static void print_entries(const char *label, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        output_line("%-5s %s", label, json_string_value(json_array_get(entries, i)) ?: "");
}

static int show(const struct call *call, struct error *err)
{
    auto_json json_t *policy = fetch_policy(call, err);
    if (!policy)
        return -1;
    if (call->json) {
        json_print(policy);
    } else if (json_is_false(json_object_get(policy, "allowInternetAccess"))) {
        puts("off");
    } else if (!json_object_get(policy, "denyOut")) {
        puts("open");
    } else {
        print_entries("allow", json_object_get(policy, "allowOut"));
        print_entries("deny", json_object_get(policy, "denyOut"));
    }
    return 0;
}

static int run_network(struct call *call, struct error *err)
{
    const struct network_options *options = call->options;
    if (options->of_tenant == (call->operand_count > 0))
        return error_set(err, ERR_INVALID, "give either a sandbox or --default");

    auto_json json_t *body = json_object();
    if (egress_put(body, body, &options->egress, err) < 0)
        return -1;
    bool restricts = json_object_size(body) > 0;
    if (restricts && options->open)
        return error_set(err, ERR_INVALID, "--open contradicts --allow, --deny and --no-internet");
    if (!restricts && !options->open)
        return show(call, err);

    if ((options->of_tenant ? rest_call(call->client, "PUT", DEFAULT_PATH, body, NULL, err)
                            : call_sandbox(call, "PUT", "/network", body, NULL, err)) < 0)
        return -1;
    return call->json ? show(call, err) : 0;
}

const struct verb verb_network = {
    .name = "network",
    .operands = "[SANDBOX]",
    .max_operands = 1,
    .summary =
        "Show or replace what a sandbox may reach\n\n"
        "The flags make up the whole new policy. Connections that it forbids are ended.",
    .settings = settings,
    .options_size = sizeof(struct network_options),
    .run = run_network,
};
