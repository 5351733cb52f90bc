/* A virtual machine's network interfaces. */
#pragma once

#include "base/error.h"

/* Brings up loopback and eth0, with a default route. */
int link_configure(const char *address, const char *prefix_len, const char *gateway,
                   struct error *err);
