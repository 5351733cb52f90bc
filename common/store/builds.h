/* Builds as the API asks for them and reads them. The scheduler's side is in build_reports.h. */
#pragma once

#include "store/sandboxes.h"

struct build_record {
    const char *id;
    const char *tenant_id;
    const char *region;
    const char *name_id;
    const char *tags; /* joined by commas: those asked for, or once ready those that it has */
    const char *type;
    const char *runtime; /* empty: its base's, else the node's default */
    const Control__Resources *resources;
    const char *created_by;

    const char *status;      /* waiting, building, ready or error */
    const char *sandbox_id;  /* NULL while waiting */
    const char *failed_step; /* these two may be NULL */
    const char *failure;
    int64_t created_us, finished_ms;
};

int store_build_insert(struct store *db, const struct build_record *build, struct error *err);
int store_build_find(struct store *db, const char *name_id, const char *id, struct arena *arena,
                     struct build_record *out, struct error *err);

struct build_filter {
    const char *name_id;
    const char *const *statuses, *const *tags; /* none: any */
    size_t status_count, tag_count;
};

/* Newest first. */
int store_builds_list(struct store *db, const struct build_filter *filter, const struct page *page,
                      struct arena *arena, struct build_record **out, size_t *count,
                      struct error *err);

/* As store_sandbox_insert, but it needs no artifact. It gets its tenant's default egress. */
int store_build_sandbox_insert(struct store *db, struct sandbox *sandbox, struct arena *arena,
                               struct error *err);
/* ERR_CONFLICT unless it is waiting. */
int store_build_begin(struct store *db, const char *id, const char *sandbox_id,
                      int64_t operation_id, struct error *err);

struct build_line {
    int64_t time_ms;
    const char *level, *step, *message;
};

struct build_lines {
    struct build_line *items;
    size_t count;
};

int store_build_log(struct store *db, const char *id, int64_t offset, int64_t limit,
                    struct arena *arena, struct build_lines *out, struct error *err);
/* The last lines of one step. */
int store_build_log_tail(struct store *db, const char *id, const char *step, int64_t limit,
                         struct arena *arena, struct build_lines *out, struct error *err);
