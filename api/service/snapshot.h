/* Saving a sandbox, and starting again from what was saved. */
#pragma once

#include "service/sandbox.h"
#include "service/template.h"

#define MAX_FORKS 100

struct snapshot_args {
    const char *sandbox_id;
    const char *name;
    struct maybe_bool memory;
};

struct fork_args {
    const char *sandbox_id;
    struct maybe_int count;
    struct maybe_int timeout_s;
};

struct rollback_args {
    const char *sandbox_id;
    const char *snapshot_id;
};

extern const struct action snapshot_create_action, sandbox_fork_action, sandbox_rollback_action;

/* A name that exists is moved to the new snapshot. */
int snapshot_create(struct call *call, const struct snapshot_args *args,
                    struct template_record *out, struct error *err);

/* Each fork starts or fails on its own. */
struct fork {
    struct error failure; /* code 0 if it runs */
    struct sandbox sandbox;
};

/* Forks inherit all but the parent's name and tokens. */
int sandbox_fork(struct call *call, const struct fork_args *args, struct fork **out, size_t *count,
                 struct error *err);
/* Leaves it running from the snapshot under the same id, or on failure as it was. */
int sandbox_rollback(struct call *call, const struct rollback_args *args, struct sandbox *out,
                     struct error *err);
