/* The scheduler's Transfer calls, and the trimming of fetched copies. Thread-safe. */
#pragma once

#include "agent/sandbox.h"

struct transfers *transfers_new(struct agent *agent, struct error *err);
/* Gives up those under way and waits for them. Accepts NULL. */
void transfers_stop(struct transfers *transfers);
/* Stop them first. Accepts NULL. */
void transfers_free(struct transfers *transfers);

/* Does not block. If it returns 0, the call will be answered. */
int transfers_handle(struct agent *agent, struct call *call, struct error *err);

/* Starts a trim if one is due. Does not block. */
void transfers_tidy(struct transfers *transfers);
