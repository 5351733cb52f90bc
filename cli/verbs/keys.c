#include "output.h"
#include "verbs/common.h"

struct key_options {
    const char *tenant, *name, *preset, *sandbox, *expires, *overlap, *rate_limit;
    struct setting_list scopes;
    bool own_only;
};

#define OPTION(member) offsetof(struct key_options, member), .flag_only = true
#define TENANT_SETTING TENANT_FLAG(struct key_options)

static const struct setting create_settings[] = {
    { "name", SETTING_TEXT, OPTION(name), .value_name = "NAME", .help = "What it is for",
      .required = true },
    { "preset", SETTING_TEXT, OPTION(preset), .value_name = "PRESET",
      .help = "read-only, sandbox, ci, bound, admin or operator" },
    { "scope", SETTING_LIST, OPTION(scopes), .value_name = "SCOPE",
      .help = "In place of a preset; repeat for more" },
    { "own-only", SETTING_SWITCH, OPTION(own_only),
      .help = "It uses and changes only what it created" },
    { "sandbox", SETTING_TEXT, OPTION(sandbox), .value_name = "NAME",
      .help = "It reaches only the sandbox of this name" },
    { "expires", SETTING_TEXT, OPTION(expires), .value_name = "TIME",
      .help = "How long it lasts, such as 30d" },
    { "rate-limit", SETTING_TEXT, OPTION(rate_limit), .value_name = "N",
      .help = "Requests a minute, or none; 600 by default" },
    TENANT_SETTING,
    { 0 },
};

static const struct setting rotate_settings[] = {
    { "overlap", SETTING_TEXT, OPTION(overlap), .fallback = "0", .value_name = "TIME",
      .help = "How long the old secret goes on working" },
    TENANT_SETTING,
    { 0 },
};

static const struct setting update_settings[] = {
    { "rate-limit", SETTING_TEXT, OPTION(rate_limit), .value_name = "N",
      .help = "Requests a minute, or none", .required = true },
    TENANT_SETTING,
    { 0 },
};

static const struct setting tenant_settings[] = { TENANT_SETTING, { 0 } };

static const struct column columns[] = {
    { "ID", "keyID" },
    { "NAME", "name" },
    { "ENDS IN", "hint" },
    { "STATE", "state" },
    { "PRESET", "preset" },
    { "SANDBOX", "sandboxName" },
    { "PER MINUTE", "rateLimit" },
    { "EXPIRES", "expiresAt", table_relative_time },
    { "MADE", "createdAt", table_relative_time },
    { 0 },
};

/* Of all keys, or with a `suffix` of the one that the operand names. */
static const char *path_of(const struct call *call, const char *suffix)
{
    const struct key_options *options = call->options;
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path,
                suffix ? rest_path(call->client, "/keys/", call->operands[0], suffix) : "/keys");
    rest_add_parameter(&path, "tenant", options->tenant);
    return arena_strdup(call->arena, path.data);
}

static int issue(const struct call *call, const char *suffix, const json_t *body, struct error *err)
{
    auto_json json_t *key = NULL;
    if (rest_call(call->client, "POST", path_of(call, suffix), body, &key, err) < 0)
        return -1;
    if (!call->json)
        output_notice("the secret of key %s is shown only this once", json_text_at(key, "keyID"));
    print_made(call, key, "key");
    return 0;
}

static int run_create(struct call *call, struct error *err)
{
    const struct key_options *options = call->options;
    auto_json json_t *body = json_pack("{so*}", "ownOnly", options->own_only ? json_true() : NULL);
    if (json_put_text(body, "name", options->name, "--name", err) < 0 ||
        json_put_text(body, "preset", options->preset, "--preset", err) < 0 ||
        json_put_text(body, "sandboxName", options->sandbox, "--sandbox", err) < 0 ||
        put_list(body, "scopes", &options->scopes, "--scope", err) < 0 ||
        put_duration(body, "expiresInSeconds", options->expires, "--expires", err) < 0 ||
        put_limit(body, "rateLimit", options->rate_limit, 0, "--rate-limit", err) < 0)
        return -1;
    return issue(call, NULL, body, err);
}

static int run_rotate(struct call *call, struct error *err)
{
    const struct key_options *options = call->options;
    auto_json json_t *body = json_object();
    if (put_duration(body, "overlapSeconds", options->overlap, "--overlap", err) < 0)
        return -1;
    return issue(call, "/rotate", body, err);
}

static int run_update(struct call *call, struct error *err)
{
    const struct key_options *options = call->options;
    auto_json json_t *body = json_object(), *key = NULL;
    if (put_limit(body, "rateLimit", options->rate_limit, 0, "--rate-limit", err) < 0 ||
        rest_call(call->client, "PATCH", path_of(call, ""), body, &key, err) < 0)
        return -1;
    if (call->json)
        json_print(key);
    return 0;
}

static int run_revoke(struct call *call, struct error *err)
{
    auto_json json_t *result = json_pack("{ss? sb}", "key", call->operands[0], "ok", true);
    if (rest_call(call->client, "DELETE", path_of(call, ""), NULL, NULL, err) < 0)
        return -1;
    if (call->json)
        json_print(result);
    return 0;
}

static int run_list(struct call *call, struct error *err)
{
    return print_list(call, path_of(call, NULL), columns, "no keys", err);
}

#define ONE_KEY .operands = "KEY", .min_operands = 1, .max_operands = 1

const struct verb verb_key_create = {
    .name = "key create",
    .summary = "Make an API key, and print its secret",
    .settings = create_settings,
    .options_size = sizeof(struct key_options),
    .run = run_create,
};

const struct verb verb_key_list = {
    .name = "key list",
    .alias = "key ls",
    .summary = "List API keys",
    .settings = tenant_settings,
    .options_size = sizeof(struct key_options),
    .run = run_list,
};

const struct verb verb_key_update = {
    .name = "key update",
    ONE_KEY,
    .summary = "Change a key's rate limit",
    .settings = update_settings,
    .options_size = sizeof(struct key_options),
    .run = run_update,
};

const struct verb verb_key_rotate = {
    .name = "key rotate",
    ONE_KEY,
    .summary = "Give a key a new secret, and print it\nThe key keeps its id and what it owns.",
    .settings = rotate_settings,
    .options_size = sizeof(struct key_options),
    .run = run_rotate,
};

const struct verb verb_key_revoke = {
    .name = "key revoke",
    ONE_KEY,
    .summary = "End a key, with its streams and sandbox tokens\nIts sandboxes go on.",
    .settings = tenant_settings,
    .options_size = sizeof(struct key_options),
    .run = run_revoke,
};
