/* The files of web/, compiled in. */
#pragma once

#include "base/memory.h"

struct asset {
    const char *path; /* below web/; NULL ends the table */
    const char *etag;
    struct bytes content;
};

extern const struct asset dashboard_assets[];
