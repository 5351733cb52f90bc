/* What a tenant's sandboxes have used. */
#pragma once

#include "core/call.h"
#include "store/usage.h"

struct usage_args {
    const char *tenant;
    const char *metadata_key;
    struct maybe_int since_ms, until_ms;
};

struct usage_report {
    int64_t since_ms, until_ms;
    struct usage_total *totals;
    size_t count;
};

extern const struct action usage_action;

/* A key that is limited to some sandboxes sees only those that it created. */
int usage_report(struct call *call, const struct usage_args *args, struct usage_report *out,
                 struct error *err);
