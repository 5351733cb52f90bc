/*
 * The agent's own calls to a guest. They block until the guest answers, the time is up
 * (ERR_TIMEOUT) or `cancel_fd` is readable (ERR_CANCELLED).
 */
#pragma once

#include "base/buffer.h"
#include "instance/instance.h"

/*
 * Makes a guest that was just booted or restored fit for clients: limits, clock, entropy and a
 * secret of its own. `is_first_boot` adds what its users are free to change later.
 */
int guest_prepare(struct instance *instance, bool is_first_boot, int cancel_fd, struct error *err);

/* For a machine that stood still. Does nothing where the clock is the host's. */
int guest_set_clock(struct instance *instance, int cancel_fd, struct error *err);

/* Has the guest write its cached files to its disk. */
int guest_sync(struct instance *instance, int timeout_ms, int cancel_fd, struct error *err);

/* Returns 1 if a job is running, 0 if none is, or -1. */
int guest_has_jobs(struct instance *instance, int cancel_fd, struct error *err);

/*
 * Runs a command as root, and gathers a few KiB of stdout. It has failed unless it exits with 0 and
 * writes nothing to stderr. The output, and the error's message, are the guest's words.
 */
int guest_run(struct instance *instance, const char *const *argv, int timeout_ms, int cancel_fd,
              struct buffer *output, struct error *err);
