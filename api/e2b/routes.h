/* The E2B control API, and the routes that Paddock adds in its manner. */
#pragma once

#include "http/router.h"

extern const struct route sandbox_routes[], metadata_routes[], metrics_routes[], template_routes[],
    build_routes[], tag_routes[], type_routes[], egress_routes[], unbuilt_routes[];

/* A bare array, with the way on in a header. Takes the reference. */
int reply_page(struct request *req, json_t *items, const char *next_token);
