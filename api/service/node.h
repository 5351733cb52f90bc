/* The operator's view of the nodes. */
#pragma once

#include "core/call.h"
#include "store/gpus.h"
#include "store/roster.h"

struct node_args {
    const char *node; /* id or name */
    const char *region;
    struct maybe_bool force;
};

struct node_detail {
    struct node_report report;
    struct resident *residents;
    size_t resident_count;
    struct gpu_report *gpus;
    size_t gpu_count;
};

extern const struct action node_list_action, node_get_action, node_cordon_action,
    node_uncordon_action, node_drain_action, node_remove_action, node_release_action;

int node_list(struct call *call, const struct node_args *args, struct node_report **out,
              size_t *count, struct error *err);
int node_get(struct call *call, const struct node_args *args, struct node_detail *out,
             struct error *err);
/* `state` is active, cordoned or draining. */
int node_set_state(struct call *call, const struct node_args *args, const char *state,
                   struct error *err);
int node_remove(struct call *call, const struct node_args *args, struct error *err);
/* Has its quarantined sandboxes killed. */
int node_release(struct call *call, const struct node_args *args, struct error *err);
