/* The node's own namespace, between the instances' links and the uplink. */
#pragma once

#include "base/error.h"

/* Returns a descriptor of the namespace at `path`, made and set up as needed, or -1. */
int router_open(const char *path, struct error *err);
