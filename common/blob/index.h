/* A bundle's index, and its stored form. */
#pragma once

#include <sodium.h>
#include <sys/types.h>

#include "blob/bundle.h"

#define INDEX_NAME "index"
#define INDEX_FORMAT 1
#define INDEX_MAX_BYTES (64 * MIB)
#define PART_MAX_BYTES (8 * MIB)

/* BLAKE2b-256, in hex. */
struct digest {
    char text[2 * crypto_generichash_BYTES + 1];
};

struct bundle_file {
    const char *name;
    uint64_t size;
    mode_t mode;
    int fd; /* while it is being read or written */
};

/* A range of a file. What no part covers is a hole. */
struct part {
    size_t file;
    uint64_t offset;
    size_t len;
    uint64_t used_bytes;  /* in pages that are not all zeros; a part without any is dropped */
    struct digest digest; /* of the bytes before compression, and the blob's name */
};

#define auto_index __attribute__((cleanup(index_release)))

struct index {
    struct arena arena;
    struct bundle_file *files;
    size_t file_count;
    struct part *parts;
    size_t part_count, part_capacity;
};

/* Also closes the files. */
void index_release(struct index *index);
void index_add_part(struct index *index, struct part part);

void index_encode(const struct index *index, struct buffer *out);
/* ERR_BAD_REPLY if it is damaged; ERR_CONFLICT if it is not for this program or machine. */
int index_decode(struct bytes encoded, struct index *out, struct error *err);

struct digest digest_of(const void *data, size_t len);
