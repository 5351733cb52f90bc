/* The host's time stamp counter. An emulated guest reads it, but is too slow to find its rate. */
#pragma once

#include <stdint.h>

/* Blocks for a moment. 0 on a host that is not x86-64. */
uint64_t tsc_measure_khz(void);
