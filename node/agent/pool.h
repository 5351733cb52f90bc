/*
 * Machines that are started ahead of need, so that a new sandbox only has to take one.
 *
 * The pool learns what to keep from what is asked for. No machine in it has run anything of a
 * user's, and none ever returns to it. Safe from any thread.
 */
#pragma once

#include "agent/workers.h"
#include "instance/instance.h"

struct pool_settings {
    int64_t size; /* of each kind */
    int64_t idle_ms;
    int64_t spare_memory_percent; /* it gives machines up while less than this is available */
};

struct pool;

/* It is refilled only while `starts` has a thread to spare. All three must outlive it. */
struct pool *pool_new(const struct pool_settings *settings, struct instance_host *host,
                      struct workers *starts);
/* Destroys its machines. Accepts NULL. */
void pool_free(struct pool *pool);

/*
 * A machine as instance_start and guest_prepare would make it of a template's image, or NULL. Its
 * egress is off if that of `spec` is, and otherwise open. Does not wait for a start.
 */
struct instance *pool_take(struct pool *pool, const struct instance_spec *spec);
/* How many machines wait. */
size_t pool_count(struct pool *pool);
/* Destroys its machines, to make room. Returns whether there were any. Blocks. */
bool pool_shed(struct pool *pool);
