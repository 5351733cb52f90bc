/* The XML in which S3 answers. */
#pragma once

#include "blob/blob.h"

/* Reads a ListObjectsV2 page. Names are what follows `prefix`; foreign ones are left out. */
int s3_read_listing(struct bytes xml, const char *prefix, struct arena *arena,
                    struct blob_names *out, struct error *err);

struct s3_complaint {
    char code[64];
    char message[200];
};

/* What is not there stays empty. */
struct s3_complaint s3_read_complaint(struct bytes xml);
