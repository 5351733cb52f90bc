/* The whole fleet, as monitoring sees it. */
#pragma once

#include "core/call.h"
#include "store/census.h"
#include "store/roster.h"

extern const struct action census_action;

struct census {
    struct region_census *regions;
    size_t region_count;
    struct node_report *nodes;
    size_t node_count;
};

int census_take(struct call *call, struct census *out, struct error *err);
