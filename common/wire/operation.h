/* What scheduler and node both say of an operation. */
#pragma once

#include "control.pb-c.h"

/* "start", "kill", ... */
const char *operation_name(const Control__Operation *operation);
