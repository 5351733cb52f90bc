/* Templates and snapshots: what a sandbox can be made from. */
#pragma once

#include "core/call.h"
#include "service/paging.h"
#include "store/templates.h"
#include "store/types.h"
#include "stored.pb-c.h"

#define DEFAULT_TEMPLATE "base"

/* `[team/]name[:tag]`, or an id in place of the name. */
struct template_name {
    const char *name;
    const char *tag; /* NULL if none was given */
};

/* Another tenant's name as the team is ERR_NOT_FOUND. */
int template_name_parse(struct call *call, const char *reference, struct template_name *out,
                        struct error *err);
/* The same for a name that is about to be given: ERR_INVALID unless it is well formed. */
int template_name_new(struct call *call, const char *given, struct template_name *out,
                      struct error *err);
/*
 * A limited key may neither move another's name nor hide a built-in template behind its own. `tags`
 * are joined by commas.
 */
int template_check_tags_free(struct call *call, struct store *db, const char *name,
                             const char *tags, struct error *err);
/* The name that finds it again: `base`, `team/name:tag` or `id:tag`. */
const char *template_reference(struct call *call, const struct template_record *record);
/* The size that its sandboxes get unless they ask for another. */
const char *template_type(const struct template_record *record);

int template_find(struct call *call, const char *reference, struct template_record *out,
                  struct error *err);
/* ERR_CONFLICT, naming the API to use, unless `region` keeps it or can fetch it. */
int template_check_region(struct call *call, const struct template_record *record,
                          const char *region, struct error *err);
/* Its user, workdir and environment: the image's, or those of a snapshot's source. */
int template_config(struct call *call, const struct template_record *record, Stored__Config *out,
                    struct error *err);

#define TEMPLATE_FIELD(args_type)                                                                  \
    {                                                                                              \
        "template", FIELD_TEXT, offsetof(args_type, template_ref),                                 \
            "A template's or snapshot's name or id.", .rest_name = "templateID", .required = true  \
    }

struct template_args {
    const char *template_ref;
};

struct template_list_args {
    const char *sandbox_id;
    const char *name;
    struct page_args page;
};

struct template_list {
    struct template_record *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

extern const struct action template_list_action, snapshot_list_action;
extern const struct action template_get_action, template_delete_action;

/* Built-in templates and the caller's snapshots and tags, newest first. */
int template_list(struct call *call, const struct template_list_args *args,
                  struct template_list *out, struct error *err);
int snapshot_list(struct call *call, const struct template_list_args *args,
                  struct template_list *out, struct error *err);
/* Removes the name, with all its tags unless one is given. The data stays for as long as a sandbox
 * stands on it. */
int template_delete(struct call *call, const struct template_args *args, struct error *err);
