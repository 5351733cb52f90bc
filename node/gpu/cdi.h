/* The Container Device Interface: files that say what a container needs, to use a device. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/*
 * The specs of kind nvidia.com/gpu in the comma-separated `folders`, as an array in which a later
 * one takes precedence. YAML and JSON are read alike, with every scalar as a string. NULL on
 * failure.
 */
json_t *cdi_load(const char *folders, struct error *err);
/* A new array of the device's `containerEdits` and its spec's. NULL if no spec has that device. */
json_t *cdi_edits(const json_t *specs, const char *device_name);
