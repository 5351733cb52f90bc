#include "verbs/common.h"
#include "verbs/network.h"
#include "verbs/timers.h"

struct create_options {
    struct timer_options timers;
    const char *template, *name, *type, *runtime, *region;
    int64_t gpu_count, vram_gb;
    struct setting_list metadata, env;
    struct egress_options egress;
};

#define OPTION(member) offsetof(struct create_options, member), .flag_only = true

static const struct setting settings[] = {
    { "template", SETTING_TEXT, OPTION(template), .value_name = "NAME",
      .help = "The same as the argument" },
    { "name", SETTING_TEXT, OPTION(name), .value_name = "NAME",
      .help = "Works wherever an id does. A named sandbox pauses when idle and is kept" },
    { "type", SETTING_TEXT, OPTION(type), .value_name = "NAME",
      .help = "Its size, from 'paddock types'" },
    { "runtime", SETTING_TEXT, OPTION(runtime), .value_name = "NAME",
      .help = "microvm, gvisor or container" },
    { "region", SETTING_TEXT, OPTION(region), .value_name = "NAME",
      .help = "Where it runs; by default the API's region" },
    { "gpu-count", SETTING_INT, OPTION(gpu_count), .value_name = "N", .min = 1, .max = 1024,
      .help = "GPUs of its own, which make it a container; the template gpu has one" },
    { "vram-gb", SETTING_INT, OPTION(vram_gb), .value_name = "GB", .min = 1, .max = 100000,
      .help = "The least memory that each GPU must have" },
    { "metadata", SETTING_LIST, OPTION(metadata), .letter = 'm', .value_name = "KEY=VALUE",
      .help = "A label, such as its owner; may be repeated" },
    { "env", SETTING_LIST, OPTION(env), .letter = 'e', .value_name = "KEY=VALUE",
      .help = "A variable for every command; may be repeated" },
    EGRESS_SETTINGS(offsetof(struct create_options, egress)),
    TIMER_SETTINGS,
    { 0 },
};

static int describe(const struct create_options *options, const char *template, json_t *body,
                    struct error *err)
{
    if (json_put_text(body, "templateID", template, "the template", err) < 0 ||
        json_put_text(body, "name", options->name, "--name", err) < 0 ||
        json_put_text(body, "type", options->type, "--type", err) < 0 ||
        json_put_text(body, "runtime", options->runtime, "--runtime", err) < 0 ||
        json_put_text(body, "region", options->region, "--region", err) < 0 ||
        json_put_pairs(body, "metadata", &options->metadata, "--metadata", err) < 0 ||
        json_put_pairs(body, "envVars", &options->env, "--env", err) < 0 ||
        timers_put(body, &options->timers, err) < 0)
        return -1;

    if (options->gpu_count)
        json_object_set_new(body, "gpuCount", json_integer(options->gpu_count));
    if (options->vram_gb)
        json_object_set_new(body, "vramGB", json_integer(options->vram_gb));
    json_t *auto_resume = json_object_get(body, "autoResume");
    if (auto_resume)
        json_object_set_new(body, "autoResume", json_pack("{s:O}", "enabled", auto_resume));
    json_t *network = json_object();
    json_object_set_new(body, "network", network);
    return egress_put(body, network, &options->egress, err);
}

static int run_create(struct call *call, struct error *err)
{
    const struct create_options *options = call->options;
    if (call->operand_count && options->template)
        return error_set(err, ERR_INVALID, "give the template once: as --template or by itself");
    const char *template = call->operand_count ? call->operands[0] : options->template ?: "base";

    auto_json json_t *body = json_object();
    auto_json json_t *sandbox = NULL;
    if (describe(options, template, body, err) < 0 ||
        rest_call(call->client, "POST", "/v2/sandboxes", body, &sandbox, err) < 0)
        return -1;
    print_made(call, sandbox, "sandboxID");
    return 0;
}

const struct verb verb_create = {
    .name = "create",
    .operands = "[TEMPLATE|SNAPSHOT]",
    .max_operands = 1,
    .summary = "Start a sandbox, and print its id\n\nThe template is 'base' unless one is named.",
    .settings = settings,
    .options_size = sizeof(struct create_options),
    .run = run_create,
};
