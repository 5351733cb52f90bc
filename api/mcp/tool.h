/* MCP tools: thin rows over the services, grouped into toolsets. */
#pragma once

#include "core/call.h"
#include "mcp/shape.h"
#include "service/create.h"

enum tool_hint {
    READ_ONLY = 1 << 0,
    DESTRUCTIVE = 1 << 1,
    IDEMPOTENT = 1 << 2,
    OPEN_WORLD = 1 << 3,
};

struct tool {
    const char *name;
    const char *title;
    const char *description; /* for a model; under 1,000 characters */
    unsigned hints;
    const struct action *action;
    /* For a tool whose arguments are not its action's. */
    const struct field *fields;
    size_t args_size;
    const struct shape *result; /* NULL if it is not always an object */
    /* Returns the result, or NULL. One that is no object is sent only as text. */
    json_t *(*run)(struct call *call, void *args, struct error *err);
};

extern const struct field no_fields[];

/* For a tool's list or page, as JSON. Clients cut a result at about 32 KB. */
#define RESULT_BUDGET (30 * KIB)
/* Where a toolset keeps its work. */
#define WORKSPACE "/workspace"
#define DEFAULT_SANDBOX_NAME "default"

struct toolset {
    const char *path; /* which front.c must have a route for */
    const char *instructions;
    const struct tool *const *tools; /* at most 25, a read-only one first; ends with NULL */
};

extern const struct toolset fleet_toolset, bound_toolset, code_toolset, named_toolset;

/* What a client's headers ask of every tool. */
struct tool_client {
    const char *sandbox_name; /* these two may be NULL */
    const char *default_type;
    bool may_choose_type; /* in the bound toolset: its key could do so elsewhere too */
    struct maybe_int default_ttl_s;
    bool is_local; /* it is `paddock mcp serve`, which forwards ports itself */
};

/* One call of a tool. */
struct invocation {
    struct call call;
    const struct tool_client *client;
    struct errand *errand;

    /* Set through the functions below. */
    const char *remedy;
    json_t *meta, *image;
};

/* An array that stays within RESULT_BUDGET, but always takes one item. The caller owns `items`. */
struct tool_list {
    json_t *items;
    size_t len;
};

struct tool_list tool_list_begin(void);
/* Takes the reference. False if there was no room. */
bool tool_list_add(struct tool_list *list, json_t *item);

/* NULL if there is none of that name. */
const struct tool *toolset_find(const struct toolset *toolset, const char *name);
/* The `tools` of tools/list: those that the caller may use. */
json_t *toolset_describe(const struct toolset *toolset, const struct caller *caller);
/* The result of tools/call. A failure is a result too, which tells the model what to do next. */
json_t *tool_call(const struct tool *tool, struct invocation *invocation, json_t *arguments);

/*
 * For a running tool. `call` must be the one that `run` was given, and no branch of it.
 *
 * A tool simply blocks: the client is told that it is alive. Once nobody wants its result,
 * call_wait, and so every wait for a guest, fails with ERR_CANCELLED. To clean up after that, use a
 * branch of the call whose client_fd is -1.
 */

const struct tool_client *tool_client(struct call *call);
/* Makes it a sandbox that lasts, with the size and deadline that the client asks for by default. */
void tool_prepare_create(struct call *call, struct create_args *args);
/* What was asked for, else the client's default, else an hour or the most that the tenant may. */
struct maybe_int tool_lasting_timeout(struct call *call, struct maybe_int asked_s);
/* What the next progress notification says. */
void tool_progress(struct call *call, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Whether the client took the call back, rather than lost its key or this API. */
bool tool_was_cancelled(struct call *call);
/* A sentence on what to do about the failure, in place of the one that its code implies. */
void tool_advise(struct call *call, const char *remedy);
/* Adds to the result's `_meta`. Takes the reference. */
void tool_set_meta(struct call *call, const char *key, json_t *value);
/* Adds an image to the result, which then has no structured part. */
void tool_show_image(struct call *call, const char *media_type, struct bytes data);
