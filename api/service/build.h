/*
 * Building a template: ask for a build, upload its files (build_file.h), start it (build_start.h)
 * and watch it. Once started it needs no API.
 */
#pragma once

#include "service/tag.h"
#include "store/builds.h"

struct build_request_args {
    const char *name;
    struct texts tags;
    const char *type;
    struct maybe_int runtime;
    struct maybe_int cpu_count, memory_mib, min_free_disk_mib;
};

struct build_args {
    const char *template_ref;
    const char *build_id;
    struct maybe_int logs_offset, limit;
};

#define BUILD_ID_FIELD(args_type)                                                                  \
    {                                                                                              \
        "build_id", FIELD_TEXT, offsetof(args_type, build_id), "The build's id.", "buildID",       \
            .required = true                                                                       \
    }

struct build_list_args {
    const char *template_ref;
    struct texts statuses, tags;
    struct page_args page;
};

struct build {
    struct name_record name;
    struct build_record record;
};

struct build_status {
    struct build build;
    struct build_lines log;
    struct build_lines failed_step_log;
};

struct build_list {
    struct build_record *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

extern const struct action build_request_action, build_status_action, build_list_action;
extern const struct action build_cancel_action;

/* ERR_FORBIDDEN unless the caller could also have made a sandbox and run the steps in it. */
int build_check_caller(const struct caller *caller, struct error *err);
int build_find(struct call *call, const char *template_ref, const char *build_id, struct build *out,
               struct error *err);

int build_request(struct call *call, const struct build_request_args *args, struct build *out,
                  struct error *err);
int build_status(struct call *call, const struct build_args *args, struct build_status *out,
                 struct error *err);
int build_list(struct call *call, const struct build_list_args *args, struct build_list *out,
               struct error *err);
int build_cancel(struct call *call, const struct build_args *args, struct error *err);
