/* Tells the agent what was denied. Thread-safe, and never blocks. */
#pragma once

#include "egress/rules_file.h"

/* Repeats are left out. While the agent is away, as many wait for it as its pipe holds. */
void report_denial(const struct rules_file *sandbox, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
