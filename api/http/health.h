/* /healthz and /readyz. */
#pragma once

#include "http/router.h"

extern const struct route health_routes[];
