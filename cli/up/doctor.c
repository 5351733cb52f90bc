#include <unistd.h>

#include "up/launch.h"
#include "up/layout.h"
#include "up/verbs.h"

struct doctor_options {
    bool json;
    const char *cache_dir;
};

static const struct setting settings[] = {
    { "json", SETTING_SWITCH, offsetof(struct doctor_options, json), .flag_only = true,
      .help = "Print JSON" },
    { "cache-dir", SETTING_TEXT, offsetof(struct doctor_options, cache_dir), .value_name = "DIR",
      .help = "Built images, as for 'paddock up'" },
    { 0 },
};

static int run_doctor(struct call *call, struct error *err)
{
    const struct doctor_options *options = call->options;
    const char *node;
    if (layout_program(call->arena, "paddock-node", &node, err) < 0)
        return -1;

    struct words argv = { 0 };
    WORDS_ADD(call->arena, &argv, node, "doctor");
    if (options->json)
        WORDS_ADD(call->arena, &argv, "--json");
    if (options->cache_dir)
        WORDS_ADD(call->arena, &argv, "--cache-dir", options->cache_dir);
    execv(node, (char *const *)argv.items);
    return error_system(err, "run %s", node);
}

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Say which runtimes this machine can run, why not, and the remedy",
    .settings = settings,
    .options_size = sizeof(struct doctor_options),
    .local = true,
    .run = run_doctor,
};
