/* The files that a build copies. Clients upload them without their key, to a URL with a ticket. */
#pragma once

#include "service/tag.h"

struct build_file_args {
    const char *template_ref;
    const char *hash;
};

struct build_file_link {
    bool is_present;
    const char *ticket; /* fit for a path; lasts some hours, and no longer than the caller's key */
};

struct build_upload_args {
    const char *ticket;
    int64_t announced_size; /* set by the front; 0 if it is not known */
};

struct build_upload;

extern const struct action build_file_link_action, build_upload_action;

int build_file_link(struct call *call, const struct build_file_args *args,
                    struct build_file_link *out, struct error *err);

/* Makes the ticket's holder the caller. Unless finished, the upload goes with the call's arena. */
struct build_upload *build_upload_begin(struct call *call, const struct build_upload_args *args,
                                        struct error *err);
int build_upload_write(struct build_upload *upload, struct bytes data, struct error *err);
int build_upload_finish(struct build_upload *upload, struct error *err);
