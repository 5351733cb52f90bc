#include "base/recipe.h"
#include "script.h"
#include "up/launch.h"
#include "up/layout.h"
#include "up/requirements.h"
#include "up/verbs.h"

struct prepare_options {
    const char *cache_dir;
};

static const struct setting settings[] = {
    { "cache-dir", SETTING_TEXT, offsetof(struct prepare_options, cache_dir), DEFAULT_CACHE_DIR,
      .value_name = "DIR", .help = "Built images, as for 'paddock up'" },
    { 0 },
};

static int run_prepare(struct call *call, struct error *err)
{
    const struct prepare_options *options = call->options;
    const char *script = script_find(call->arena, "prepare");
    if (!script)
        return error_set(
            err, ERR_NOT_FOUND,
            "ops/prepare is missing: install Paddock, and do not just copy its programs");

    struct words argv = { 0 };
    WORDS_ADD(call->arena, &argv, script);
    for (size_t i = 0; i < call->operand_count; i++) {
        if (!recipe_exists(call->operands[i]))
            return error_set(err, ERR_INVALID, "'%s' is no built-in template", call->operands[i]);
        WORDS_ADD(call->arena, &argv, call->operands[i]);
    }
    if (!*options->cache_dir)
        return error_set(err, ERR_INVALID, "--cache-dir is empty");
    if (require_root("prepare", err) < 0)
        return -1;
    setenv("PADDOCK_CACHE_DIR", options->cache_dir, true);
    return script_run(argv.items, err);
}

const struct verb verb_prepare = {
    .name = "prepare",
    .operands = "[TEMPLATE...]",
    .max_operands = ANY_NUMBER,
    .summary =
        "Fetch and build what this machine starts sandboxes from\n\n"
        "That is gVisor, QEMU, a kernel, the base template and any other built-in ones that\n"
        "are named. What is in the cache already needs no network.",
    .settings = settings,
    .options_size = sizeof(struct prepare_options),
    .local = true,
    .run = run_prepare,
};
