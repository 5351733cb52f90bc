/* The names of templates that tenants build, and their tags. */
#pragma once

#include "service/template.h"
#include "store/tags.h"

#define MAX_TAGS 32

/* By id or `[team/]name`, without a tag. For an action that changes it, it must be the caller's. */
int tag_find_name(struct call *call, const char *reference, struct name_record *out,
                  struct error *err);
/* Checks the tags, and joins them by commas. `first` may be NULL. Returns NULL on failure. */
const char *tags_join(struct arena *arena, const char *first, const struct texts *tags,
                      struct error *err);

/* A name as a whole: one that the tenant builds, a snapshot's or a built-in one. */
struct template_summary {
    const char *id, *name;
    bool is_built_in;
    struct name_history history;
    const struct template_record *usual; /* what the tag `default` names, or NULL */
};

int template_summarize(struct call *call, const struct template_args *args,
                       struct template_summary *out, struct error *err);

struct tag_args {
    const char *template_ref;
    struct texts tags;
};

struct tag_list {
    struct tag *items;
    size_t count;
};

extern const struct action tag_assign_action, tag_remove_action, tag_list_action;

/* Moves the tags to the build that `template_ref` names, and gives its id. */
int tag_assign(struct call *call, const struct tag_args *args, const char **build_id,
               struct error *err);
int tag_remove(struct call *call, const struct tag_args *args, struct error *err);
int tag_list(struct call *call, const struct tag_args *args, struct tag_list *out,
             struct error *err);
