/* Regions, as host names and replies spell them. */
#pragma once

#include "core/call.h"

/* The region of an install that has one alone, which its host names may leave out. */
#define UNNAMED_REGION "local"

/* What follows `<port>-<id>.` in the host names of that region's sandboxes. */
const char *region_domain(const struct call *call, const char *region);
/* The REGION of a host `<anything>.REGION.DOMAIN`, else NULL. */
const char *region_of_host(struct arena *arena, const char *host, const char *domain);
/* Makes it the call's region. ERR_NOT_FOUND, naming those that exist, if it does not. */
int region_enter(struct call *call, const char *region, struct error *err);
