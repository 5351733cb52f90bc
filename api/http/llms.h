/* /llms.txt: what a model needs to know to use this server, on one page. */
#pragma once

#include "http/router.h"

extern const struct route llms_routes[];
