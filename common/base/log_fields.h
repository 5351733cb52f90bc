/* Log lines with further members, which a collector can filter by. See log.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/log.h"

struct log_field {
    const char *name; /* NULL ends a list */
    const char *text; /* any bytes, cut after 128; NULL or empty leaves the member out */
    int64_t number;
    bool is_number;
};

/* clang-format off */
#define LOG_NUMBER(name, number) { (name), NULL, (int64_t)(number), true }
#define LOG_FIELDS(...) ((const struct log_field[]){ __VA_ARGS__, { 0 } })
/* clang-format on */

/* For a caller that can spare itself the gathering. */
bool log_wants(enum log_level level);
void log_with(enum log_level level, const struct log_field *fields, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
