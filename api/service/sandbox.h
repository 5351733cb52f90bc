/* Finding and listing sandboxes. Everything returned lives in the call's arena. */
#pragma once

#include "core/call.h"
#include "service/paging.h"
#include "store/sandboxes.h"
#include "stored.pb-c.h"

#define MAX_METADATA_BYTES (16 * KIB)
#define TOKEN_DIGITS 64

/* The row of a field table that names the sandbox to act on. */
#define SANDBOX_FIELD(args_type)                                                                   \
    {                                                                                              \
        "sandbox_id", FIELD_TEXT, offsetof(args_type, sandbox_id), "The sandbox's id or name.",    \
            .rest_name = "sandboxID", .required = true                                             \
    }

/* The arguments of an action that needs nothing more. */
struct sandbox_args {
    const char *sandbox_id;
};

extern const struct field sandbox_fields[];
extern const struct action sandbox_get_action, sandbox_list_action;

/*
 * One of the caller's, by id or name. If it has ended, ERR_NOT_FOUND says when and why.
 * ERR_FORBIDDEN if the key's limits keep the call's action from it.
 */
int sandbox_find(struct call *call, const char *id_or_name, struct sandbox *out, struct error *err);
/* The same, but an ended one is found too. */
int sandbox_recall(struct call *call, const char *id_or_name, struct sandbox *out,
                   struct error *err);
/* A live one of any tenant, by id, for a front that goes on to check the sandbox's own token. */
int sandbox_find_unowned(struct call *call, const char *id, struct sandbox *out, struct error *err);
/* Decrypts its tokens and environment. An ended sandbox has an empty one. NULL on failure. */
Stored__Config *sandbox_config(struct call *call, const struct sandbox *sandbox, struct error *err);

struct filter_args {
    struct pairs metadata;
    struct texts with_keys, without_keys;
    struct texts states;
    const char *template_ref;
    const char *region;
    const char *created_by;
    const char *search;
    struct maybe_int started_after_ms;
};

/* Rows of a field table for all of them, given where the struct lies. */
/* clang-format off */
#define FILTER_FIELD(at, name, type, member, ...)                                                  \
    { name, type, (at) + offsetof(struct filter_args, member), __VA_ARGS__ }
#define SANDBOX_FILTER_FIELDS(at)                                                                  \
    FILTER_FIELD(at, "metadata", FIELD_MAP, metadata,                                              \
                 "Only sandboxes that have all of these metadata.", .max = MAX_METADATA_BYTES),    \
    FILTER_FIELD(at, "has_metadata", FIELD_LIST, with_keys,                                        \
                 "Only those that have all of these metadata keys.", .max = 64),                   \
    FILTER_FIELD(at, "lacks_metadata", FIELD_LIST, without_keys,                                   \
                 "Only those that have none of these metadata keys.", .max = 64),                  \
    FILTER_FIELD(at, "state", FIELD_LIST, states,                                                  \
                 "Only those in these states: running, paused, ended. By default the first two.",  \
                 .max = 8),                                                                        \
    FILTER_FIELD(at, "template", FIELD_TEXT, template_ref, "Only those made from this template."), \
    FILTER_FIELD(at, "region", FIELD_TEXT, region, "Only those in this region."),                  \
    FILTER_FIELD(at, "created_by", FIELD_TEXT, created_by,                                         \
                 "Only those that the key of this id or name created."),                           \
    FILTER_FIELD(at, "search", FIELD_TEXT, search,                                                 \
                 "Only those whose id begins with this, or whose name holds it.",                  \
                 .audience = FOR_REST),                                                            \
    FILTER_FIELD(at, "started_after", FIELD_TIME, started_after_ms,                                \
                 "Only those made at or after this time.", .rest_name = "startedAfter",            \
                 .audience = FOR_REST)
/* clang-format on */

/* Within the caller's tenant and limits. It borrows from `args`. */
int sandbox_filter_of(const struct caller *caller, const struct filter_args *args,
                      struct sandbox_filter *out, struct error *err);

struct list_args {
    struct filter_args filter;
    struct maybe_int order;
    struct page_args page;
};

struct sandbox_list {
    struct sandbox *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

/* Ends the page after `count` of its sandboxes, at least one, and leads the next one on from there.
 */
void sandbox_list_shorten(struct sandbox_list *list, size_t count, struct arena *arena);
int sandbox_list(struct call *call, const struct list_args *args, struct sandbox_list *out,
                 struct error *err);
