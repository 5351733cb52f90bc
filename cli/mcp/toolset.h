/* The API's MCP endpoints, by the names that --toolset takes. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define TOOLSET_FLAG(options_type)                                                                 \
    {                                                                                              \
        "toolset", SETTING_TEXT, offsetof(options_type, toolset),                                  \
            .value_name = "NAME", .help = "fleet (the default), bound, code or named"              \
    }
#define SANDBOX_FLAG(options_type)                                                                 \
    {                                                                                              \
        "sandbox", SETTING_TEXT, offsetof(options_type, sandbox),                                  \
            .value_name = "NAME", .help = "Bind the tools to the sandbox of this name"             \
    }

struct toolset {
    const char *name, *path;
    bool is_bound;
    bool offers_handoff;
};

/* Either may be NULL. A sandbox's name implies the bound toolset. */
int toolset_choose(const char *name, const char *sandbox, const struct toolset **out,
                   struct error *err);
