/* The users of a container, as the host sees them. */
#pragma once

#include "base/error.h"

/* Far above the ranges of /etc/subuid. Saved disks hold these numbers, so they never change. */
#define USERNS_HOST_BASE 1879113728
#define USERNS_ID_COUNT 65536

/* Opens a new, empty user namespace with that mapping, to shift the owners of a mount. Blocks. */
int userns_open(int *out, struct error *err);
