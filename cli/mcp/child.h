/* Runs a verb as a child process, whose signals and stdout are then its own affair. */
#pragma once

#include "base/buffer.h"
#include "mcp/bridge.h"

/*
 * Blocks. `argv[0]` is the bridge's program. Lines on stderr become the letter's progress, and the
 * last one the message of a failure. Abandoning the letter sends SIGTERM, and is ERR_CANCELLED.
 */
int child_run(const struct bridge *bridge, const struct letter *letter, const char *const *argv,
              struct buffer *output, struct error *err);
