/* Streams of stdio, and temporary files. */
#pragma once

#include <stdio.h>

#include "base/error.h"

#define auto_stream __attribute__((cleanup(stream_release)))

static inline void stream_release(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* TMPDIR, or else /tmp. */
const char *stream_scratch_folder(void);
/* A file there without a name, or NULL. */
FILE *stream_scratch(struct error *err);
