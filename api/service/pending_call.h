/*
 * Lets one request cancel another, whichever replicas they reach. The caller names a call by a
 * handle of its own choice. Only a call that lasts is written down, so a quick one costs nothing.
 */
#pragma once

#include "core/call.h"

/* Zeroed, it is one that nothing can cancel. */
struct pending_call {
    struct call *call;
    const char *handle;
    int fd;
    int64_t next_renewal;
    struct tether tether;
};

/* A cancellation will shut `fd` down. With a NULL handle there can be none. */
void pending_call_begin(struct pending_call *pending, struct call *call, const char *handle,
                        int fd);
/* Returns the deadline by which it must be called again. */
int64_t pending_call_tend(struct pending_call *pending);
/* For any thread. */
bool pending_call_was_cancelled(const struct pending_call *pending);
void pending_call_end(struct pending_call *pending);

/*
 * Clients that share a credential may choose the same handle, so this acts only if exactly one call
 * has it. Blocks for a moment, in which a call that has only just begun is written down.
 */
int pending_call_cancel(struct call *call, const char *handle, struct error *err);
