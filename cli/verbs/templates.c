#include "verbs/common.h"
#include "verbs/recipe.h"

static int run_build(struct call *call, struct error *err)
{
    const char *name = call->operands[0];
    if (!recipe_exists(name))
        return error_set(err, ERR_INVALID, "there is no built-in template '%s'", name);
    return recipe_build(call, name, err);
}

const struct verb verb_template_build = {
    .name = "template build",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Build a built-in template on this node",
    .run = run_build,
};
