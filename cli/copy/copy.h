/* Copying between this machine and a sandbox, with the paths of `cp -R`. Both block. */
#pragma once

#include "client/envd.h"

struct copy {
    const struct envd *envd;
    const char *local; /* "-" is stdin or stdout */
    const char *remote;
    bool keeps_all_links;
    bool keeps_all_modes; /* of a folder that is copied in, whatever the umask there */

    /* Results. */
    const char *destination; /* in the client's arena */
    size_t entries, left_out;
};

/* Copying a folder needs `tar` in the sandbox. */
int copy_in(struct copy *copy, struct error *err);
int copy_out(struct copy *copy, struct error *err);
