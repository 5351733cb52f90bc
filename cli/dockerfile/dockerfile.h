/* From a Dockerfile to the recipe of a build. Pure. */
#pragma once

#include "client/json.h"

#define auto_dockerfile __attribute__((cleanup(dockerfile_release)))

struct dockerfile {
    const char *base;          /* as FROM has it */
    const char *start, *ready; /* shell commands, or NULL */
    json_t *steps;             /* each has the API's `type` and `args`, and its `line` */
    json_t *remarks;           /* sentences on what has no effect */
};

/*
 * `text` is as written_file_read gives it. `arguments` are NAME=value, for ARG. Errors and remarks
 * begin with `name` and the line. Text lives in `arena`. Release `out` even after a failure.
 */
int dockerfile_parse(const char *name, struct bytes text, const struct setting_list *arguments,
                     struct arena *arena, struct dockerfile *out, struct error *err);
void dockerfile_release(struct dockerfile *dockerfile);
