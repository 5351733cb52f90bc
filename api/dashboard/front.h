/* Serves the dashboard's files. They hold no data: the page gets that from the public routes. */
#pragma once

#include "http/router.h"

extern const struct front dashboard_front;
