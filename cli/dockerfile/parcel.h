/* What a build uploads: a tar file, and a name for its content. Blocks. */
#pragma once

#include "dockerfile/ignore.h"
#include "stream.h"

#define auto_parcel __attribute__((cleanup(parcel_release)))

/* Zeroed, it is empty. */
struct parcel {
    FILE *file;     /* at its start */
    char hash[33];  /* times do not count, so a fresh checkout finds its steps cached */
    size_t matches; /* of the source itself, not counting what is in them */
    char *first_match;
};

/*
 * What the path or pattern `source` matches in `folder`, under the names that it has there. As for
 * Docker, a pattern may match nothing: then there is no `hash`.
 */
int parcel_pack(const char *folder, const char *source, const struct ignore_rules *ignored,
                struct parcel *out, struct error *err);
/* A file that is an archive already. */
int parcel_open(const char *path, struct parcel *out, struct error *err);
void parcel_release(struct parcel *parcel);
