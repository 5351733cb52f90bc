/* Passes devices into a container, as CDI's `containerEdits` describe them. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* `edits` is an array. What several of them share is applied once. */
int devices_apply(json_t *config, const json_t *edits, struct error *err);
