/* The Container Device Interface: files that say what a container needs, to use a device. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/memory.h"

/* One spec, in YAML or JSON, with every scalar as a string. NULL on failure. */
json_t *cdi_parse(struct bytes text, struct error *err);
/*
 * The specs of kind nvidia.com/gpu in the comma-separated `folders`, as an array in which a later
 * one takes precedence. NULL on failure.
 */
json_t *cdi_load(const char *folders, struct error *err);
/* A new array of the device's `containerEdits` and its spec's. NULL if no spec has that device. */
json_t *cdi_edits(const json_t *specs, const char *device_name);
