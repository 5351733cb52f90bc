/* The routes for cleanups, and for the surveys of work by which they judge. */
#pragma once

#include "core/json.h"
#include "http/router.h"
#include "service/cleanup.h"

extern const struct route cleanup_routes[];

/* A new reference. */
json_t *view_cleanup_counts(const struct cleanup_report *report);
