/* The named toolset's `ports`, as real forwards on this machine. */
#pragma once

#include "mcp/bridge.h"

/*
 * Opens and closes the forwards that a tool's result asks for, and takes the request out of it. If
 * one cannot be opened, the result becomes a failure that says so. Accepts NULL.
 */
void mappings_apply(struct bridge *bridge, json_t *result);
