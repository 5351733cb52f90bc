/* Aligned columns on stdout. Cells are escaped, so they may hold anything. */
#pragma once

#include "base/buffer.h"
#include "client/json.h"

struct column {
    const char *title; /* NULL ends the table */
    const char *member;
    /* Optional. By default text stays as it is, and arrays and objects are joined by commas. */
    void (*format)(struct buffer *out, const json_t *value);
};

/* A row for each object in `rows`, or `if_empty`. Columns with nothing in them are left out. */
void table_print(const struct column *columns, const json_t *rows, const char *if_empty);
/* A line for each member of `object`. */
void table_print_members(json_t *object);

/* Formats. */
void table_mebibytes(struct buffer *out, const json_t *value);
void table_bytes(struct buffer *out, const json_t *value);
void table_percent(struct buffer *out, const json_t *value);
/* An RFC 3339 time as its distance from now: "in 4m30s", "2h5m ago". */
void table_relative_time(struct buffer *out, const json_t *value);
