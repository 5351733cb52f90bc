/* What every service says of itself, under the names that Prometheus's own clients use. */
#pragma once

#include "base/buffer.h"

/* Reads /proc, and leaves out what it cannot find there. */
void expose_process(struct buffer *out);
