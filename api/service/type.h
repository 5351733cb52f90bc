/* Sandbox sizes, which operators define. */
#pragma once

#include "core/call.h"
#include "store/types.h"

#define MIN_MEMORY_MIB 128

struct type_list {
    struct sandbox_type *items;
    size_t count;
};

struct type_args {
    const char *name;
    struct maybe_int cpu_count, memory_mib, disk_mib, max_processes;
};

extern const struct action type_list_action, type_put_action, type_delete_action;

/* Smallest first. */
int type_list(struct call *call, struct type_list *out, struct error *err);
/* NULL, with an error that lists the choices, if there is none of that name. */
const struct sandbox_type *type_pick(const struct type_list *types, const char *name,
                                     struct error *err);
/* A size by the number may not exceed what the operator's largest types offer: ERR_INVALID. */
int type_check_offered(const struct type_list *types, int64_t cpu_count, int64_t memory_mib,
                       struct error *err);
/* Sandboxes that exist keep their size. */
int type_put(struct call *call, const struct type_args *args, struct error *err);
int type_delete(struct call *call, const struct type_args *args, struct error *err);
