/* The query of /files, the same for downloads and uploads. */
#pragma once

#include "envd/front.h"
#include "service/files.h"

struct transfer_args {
    const char *path, *user;
    const char *signature, *expiry; /* checked by envd/access.h */
};

extern const struct field transfer_fields[];

/* The file at `path`, as the user of the query or else of the headers. */
struct file_ref transfer_file(const struct request *req, const char *path);
