/*
 * Access tokens, for commands and files in one sandbox. Each secret of a key gets its own, which
 * stands for that secret: it allows no more, ends with it, and names its key in the audit trail.
 */
#pragma once

#include "service/sandbox.h"

/* Whether the caller is shown the sandbox's tokens. */
bool token_is_due(const struct caller *caller, const struct sandbox *sandbox);
/* Lets the token of a new sandbox's creator share its commit, so that token_issue need not write.
 */
int token_reserve(struct call *call, struct store *db, const struct sandbox *sandbox,
                  struct error *err);
/* The caller's token, the same each time. Sets *out to NULL if it is due none, or none is needed.
 */
int token_issue(struct call *call, const struct sandbox *sandbox, const Stored__Config *config,
                const char **out, struct error *err);

/* What a caller has shown: the token itself, or something made with it. */
struct proof {
    bool (*fits)(const void *shown, const char *token);
    const void *shown;
};

/* Sets the caller if the proof fits or the sandbox has no token; else ERR_UNAUTHENTICATED. */
int token_admit(struct call *call, const struct sandbox *sandbox, struct proof proof,
                struct error *err);
/*
 * Finds the sandbox whose token fits, among the region's newest. Strangers can ask for this, so it
 * is rationed: ERR_LIMIT. ERR_UNAUTHENTICATED if there is none.
 */
int token_search(struct call *call, struct proof proof, const char **sandbox_id, struct error *err);
