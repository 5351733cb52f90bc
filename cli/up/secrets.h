/* What a cluster is known by: made on its first start, and the same on every later one. */
#pragma once

#include "up/layout.h"

#define SECRET_FILE "secrets/secret" /* for layout_path */

struct secrets {
    const char *secret; /* the API's own */
    const char *api_key;
    const char *node_id;
    const char *node_credential;
};

int secrets_load(const struct layout *layout, struct secrets *out, struct error *err);
