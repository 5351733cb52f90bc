/* $NAME in text, as a Dockerfile has it. Nothing is ever executed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct variables {
    char *const *items; /* NAME=value; a later one wins */
    size_t count;
    bool keeps_unknown; /* leaves what it cannot resolve, and every \$, to a later expansion */
};

/*
 * Appends `text` with $NAME, ${NAME}, ${NAME:-word} and ${NAME:+word} replaced; the colon may be
 * left out. \$ is a dollar sign. ERR_INVALID for any other ${...}.
 */
int variables_expand(const struct variables *variables, const char *text, struct buffer *out,
                     struct error *err);
