/* How long a slow step may take, and how it is given up early. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

struct patience {
    int64_t deadline;
    int cancel_fd; /* becomes readable to cancel; -1: never */
};

/* For a step that is quick unless the host is in trouble, and that nobody cancels. */
struct patience patience_brief(void);
/* For starting or saving a machine, which moves that much data. */
struct patience patience_for_mib(uint64_t size_mib, int cancel_fd);

/* ERR_CANCELLED or ERR_TIMEOUT once it has run out. Does not block. */
int patience_check(struct patience patience, struct error *err);

/* Blocks until `fd` is readable or closed, or fails as patience_check does. */
int patience_wait(struct patience patience, int fd, struct error *err);
