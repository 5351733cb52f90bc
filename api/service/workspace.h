/* Sandboxes that a client knows by name and expects to be there, awake, whenever it returns. */
#pragma once

#include "service/create.h"

/* sandbox_find, but never by id. */
int workspace_find(struct call *call, const char *name, struct sandbox *out, struct error *err);
/*
 * Waits for a sandbox that is starting, and resumes one that is paused, whatever its policy says of
 * traffic. Refreshes *sandbox.
 */
int workspace_rouse(struct call *call, struct sandbox *sandbox, struct error *err);
/* Finds and rouses the sandbox named in `args`, or creates it. Callers that race get the same one.
 */
int workspace_open(struct call *call, struct create_args *args, struct sandbox *out,
                   bool *was_created, struct error *err);
