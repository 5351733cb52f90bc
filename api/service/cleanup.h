/* Ending one owner's finished and expired sandboxes, by the rules of policy/cleanup.h. */
#pragma once

#include "policy/cleanup.h"
#include "service/sandbox.h"

/* The row of a field table for the owner filter. */
#define OWNER_FIELD(args_type)                                                                     \
    {                                                                                              \
        "metadata", FIELD_MAP, offsetof(args_type, owner),                                         \
            "The owner filter, such as owner_lane. It must not be empty.",                         \
            .max = MAX_METADATA_BYTES                                                              \
    }

/* ERR_INVALID if it would match every sandbox. */
int cleanup_check_owner(const struct pairs *owner, struct error *err);

struct cleanup_args {
    struct pairs owner;
    struct texts finished;
    struct maybe_bool apply;
    struct texts sandbox_ids;
    const char *region;
};

extern const struct action cleanup_action;

struct finding {
    struct sandbox sandbox;
    const char *creator_name;
    struct verdict verdict;
    bool is_killed;
};

static inline const char *finding_state_name(const struct finding *finding)
{
    return sandbox_state_name(finding->is_killed ? CONTROL__STATE__ENDED
                                                 : finding->sandbox.status->state);
}

struct cleanup_report {
    struct finding *items; /* those to kill first, then those that want attention */
    size_t count;
    size_t to_kill, killed, overdue, unowned;
};

/* Blocks until the nodes have answered. A sandbox that fails is a finding, not a failure. */
int cleanup_run(struct call *call, const struct cleanup_args *args, struct cleanup_report *out,
                struct error *err);
