/* How many sandboxes a filter matches and what they hold, in all and by a metadata key. */
#pragma once

#include "service/sandbox.h"
#include "store/summary.h"

struct summary_args {
    struct filter_args filter;
    const char *group_key;
};

extern const struct action summary_action;

int sandbox_summarize(struct call *call, const struct summary_args *args, struct summary *out,
                      struct error *err);
