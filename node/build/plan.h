/* A recipe's steps with their variables replaced, and what each of them leaves. Pure. */
#pragma once

#include "build/cache.h"

struct planned_step {
    const Build__Step *step;
    const char *title;      /* as a Dockerfile has it, cut to one short line */
    const char **args;      /* at least four; those left out are empty */
    Build__Context context; /* with the step's own change, if it makes one */
    bool changes_disk;
    bool is_forced; /* it, or one before it, must not come from the cache */
    struct cache_key key;
    size_t spent_bytes; /* on variables, by this step and all before it */
};

/* Plans the step that follows `before`, in `arena`. The first follows one that has no `step`. */
int plan_step(const struct planned_step *before, const Build__Step *step, struct arena *arena,
              struct planned_step *out, struct error *err);
