/*
 * Connections made on a sandbox's behalf. They start in the router's namespace, so they pass the
 * same closed ranges as the sandbox's own, whatever this program gets wrong.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Call once, as root. Leaves a thread in `router`, since entering that later would need root. */
int dialer_start(int router, struct error *err);

/* Returns a non-blocking socket, or -1. `address` is in host byte order. Blocks; thread-safe. */
int dialer_connect(uint32_t address, uint16_t port, int64_t deadline);
