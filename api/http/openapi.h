/* /openapi.json, made from the route and field tables. */
#pragma once

#include "http/router.h"

extern const struct route openapi_routes[];

/* Leaves out the routes that match any method or path, or only answer 501. A new reference. */
json_t *openapi_document(void);
