/* What a tool's result looks like. The table gives its output schema. */
#pragma once

#include "core/json.h"

enum shape_type {
    SHAPE_TEXT,
    SHAPE_INT,
    SHAPE_NUMBER,
    SHAPE_BOOL,
    SHAPE_MAP,    /* an object whose keys vary */
    SHAPE_OBJECT, /* of `members` */
};

enum shape_flag {
    OPTIONAL = 1 << 0,
    NULLABLE = 1 << 1,
    REPEATED = 1 << 2, /* an array of the type */
};

struct shape {
    const char *name; /* NULL ends the table */
    enum shape_type type;
    unsigned flags;
    const struct shape *members;
};

/* A new reference. */
json_t *shapes_schema(const struct shape *members);
