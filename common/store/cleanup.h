/* Metadata changes and cleanup's verdicts, which meet at the lock on a sandbox's row. */
#pragma once

#include "policy/cleanup.h"
#include "store/sandboxes.h"

/* Room for two surveys, as a node makes before it ends a running sandbox. */
#define SURVEY_TIMEOUT_MS 130000

/*
 * Locks the sandbox until the transaction ends, and reads it again. ERR_NOT_FOUND if it has ended
 * or is being killed.
 */
int store_sandbox_relock(struct store *db, struct sandbox *sandbox, struct arena *arena,
                         struct error *err);
/* Writes `metadata` and `added_metadata` of a locked sandbox. */
int store_metadata_put(struct store *db, const struct sandbox *sandbox, struct error *err);
/* Returns 1 if its node still has a survey to answer, which might end it; 0 if not; or -1. */
int store_survey_is_open(struct store *db, const char *sandbox_id, struct error *err);

/* The owner's running and paused sandboxes. `region` may be NULL. It borrows the arguments. */
struct sandbox_filter cleanup_filter(const char *tenant_id, const struct pairs *owner,
                                     const char *region);

/* `was_surveyed`: just now, so that what was found holds even though it is running. */
struct verdict sandbox_verdict(const struct cleanup_request *request, const struct sandbox *sandbox,
                               bool was_surveyed, struct arena *arena);

/* Whether store_cleanup_apply would do anything. */
static inline bool verdict_needs_action(const struct verdict *verdict)
{
    return verdict_kills(verdict) || verdict->needs_survey;
}

struct cleaner {
    struct cleanup_request request;
    const char *name; /* becomes the sandbox's killed_by */
    const char *request_id;
};

struct cleanup_step {
    struct verdict verdict;
    int64_t operation_id; /* 0 if the sandbox is left alone */
};

/*
 * Inside a transaction: relocks the sandbox, judges it again and acts on that. One that is not kept
 * is killed. For a kept one, the node is asked to end it if it finds the work saved at that moment.
 */
int store_cleanup_apply(struct store *db, const struct cleaner *cleaner, struct sandbox *sandbox,
                        struct arena *arena, struct cleanup_step *out, struct error *err);
