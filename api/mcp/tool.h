/* MCP tools: thin rows over the services, grouped into toolsets. */
#pragma once

#include "core/call.h"
#include "core/json.h"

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
    /* Returns the structured result, an object; or NULL. */
    json_t *(*run)(struct call *call, void *args, struct error *err);
};

struct toolset {
    const char *instructions;
    const struct tool *const *tools; /* at most 25; ends with NULL */
};

extern const struct toolset fleet_toolset;

/* NULL if there is none of that name. */
const struct tool *toolset_find(const struct toolset *toolset, const char *name);
/* The `tools` of tools/list: those that the caller may use. */
json_t *toolset_describe(const struct toolset *toolset, const struct caller *caller);
/* The result of tools/call. A failure is a result too, which tells the model what to do next. */
json_t *tool_call(const struct tool *tool, struct call *call, json_t *arguments);
