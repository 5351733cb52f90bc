/* The routes for tenants, their keys, and what they have done and used. */
#pragma once

#include "http/router.h"

extern const struct route tenant_routes[], key_routes[], report_routes[];
