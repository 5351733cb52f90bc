/* Sandboxes as the API reads and asks for them. The scheduler's side is in observed.h. */
#pragma once

#include "base/pairs.h"
#include "control.pb-c.h"
#include "store/page.h"
#include "store/store.h"

struct sandbox {
    const char *id;
    const char *tenant_id;
    const char *region;
    const char *name; /* or NULL */
    const char *created_by;
    int64_t created_us;
    const char *template_id;
    const char *template_name; /* or NULL */
    const char *artifact_id;
    const char *type;
    const Control__Resources *resources;
    const Control__Egress *egress; /* as the node last confirmed it */
    struct pairs metadata;
    struct pairs added_metadata; /* those of them that were not given at create */
    struct bytes sealed_config;  /* empty once ended */
    const char *killed_by;       /* set from the moment that a kill is asked for */
    const char *node_id;         /* NULL until placed */
    const char *node_address;
    int64_t unreachable_ms; /* since when its node has been silent, or 0 */
    bool is_stored;         /* its pause image is whole in the object store */
    uint64_t generation;
    const Control__Status *status; /* never NULL, nor is its policy */
};

/* "starting", "running", "paused" or "ended". */
const char *sandbox_state_name(Control__State state);

/*
 * A NULL `egress` becomes the tenant's default, in `arena`. ERR_EXISTS if the name is taken;
 * ERR_NOT_FOUND if the artifact is no longer ready, or the tenant is deleted.
 */
int store_sandbox_insert(struct store *db, struct sandbox *sandbox, struct arena *arena,
                         struct error *err);
/*
 * By id, ended or not; or by the name of a live one in `region`. A NULL tenant matches ids of any
 * tenant, for callers that go on to check the sandbox's own token.
 */
int store_sandbox_find(struct store *db, const char *tenant_id, const char *region,
                       const char *id_or_name, struct arena *arena, struct sandbox *out,
                       struct error *err);
/* Holds other writers off until the transaction ends. ERR_NOT_FOUND if it has ended. */
int store_sandbox_lock(struct store *db, const char *id, struct error *err);
/* Takes the sandbox out of reach. ERR_NOT_FOUND if it has ended or another kill came first. */
int store_sandbox_condemn(struct store *db, const char *id, const char *killed_by,
                          struct error *err);

struct sandbox_filter {
    const char *tenant_id;
    const char *const *states;
    size_t state_count;
    const struct pairs *metadata; /* these six may be NULL */
    const char *template_ref;     /* id or name */
    const char *region;
    const char *name;
    const char *created_by;
    const char *search; /* the start of an id, or a part of a name */
    const char *const *with_keys, *const *without_keys; /* of metadata */
    size_t with_key_count, without_key_count;
    bool or_unlabelled; /* `metadata` also lets through those that have no label at all */
    int64_t started_after_ms;
};

int store_sandboxes_list(struct store *db, const struct sandbox_filter *filter,
                         const struct page *page, struct arena *arena, struct sandbox **out,
                         size_t *count, struct error *err);
