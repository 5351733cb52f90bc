/* A sandbox's own access token, which allows commands and files in that sandbox alone. */
#pragma once

#include "service/sandbox.h"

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
