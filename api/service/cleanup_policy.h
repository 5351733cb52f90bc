/* Stored cleanups. The scheduler runs each in the name of the key that last set it. */
#pragma once

#include "core/call.h"
#include "store/cleanup_policies.h"

struct cleanup_policy_args {
    const char *name;
    struct pairs owner;
    struct maybe_int every_s;
    const char *region;
};

extern const struct action cleanup_policy_list_action, cleanup_policy_set_action,
    cleanup_policy_delete_action;

int cleanup_policy_list(struct call *call, struct cleanup_policy **out, size_t *count,
                        struct error *err);
int cleanup_policy_set(struct call *call, const struct cleanup_policy_args *args,
                       struct cleanup_policy *out, struct error *err);
int cleanup_policy_delete(struct call *call, const struct cleanup_policy_args *args,
                          struct error *err);
