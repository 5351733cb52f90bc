/* Finding sandboxes. Everything returned lives in the call's arena. */
#pragma once

#include "core/call.h"
#include "service/paging.h"
#include "store/sandboxes.h"
#include "stored.pb-c.h"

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

struct list_args {
    struct pairs metadata;
    struct texts states;
    const char *template_ref;
    const char *region;
    struct maybe_int started_after_ms;
    struct maybe_int order;
    struct page_args page;
};

struct sandbox_list {
    struct sandbox *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

int sandbox_list(struct call *call, const struct list_args *args, struct sandbox_list *out,
                 struct error *err);
