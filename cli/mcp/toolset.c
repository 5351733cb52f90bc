#include "mcp/toolset.h"

#include "base/text.h"

#define MAX_SANDBOX_NAME 63

static const struct toolset toolsets[] = {
    { "fleet", "/mcp", .offers_handoff = true },
    { "bound", "/mcp/sandbox", .is_bound = true },
    { "code", "/mcp/code" },
    { "named", "/mcp/named", .offers_handoff = true },
};

static bool is_sandbox_name(const char *name)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return name[0] >= 'a' && len <= MAX_SANDBOX_NAME && !name[len];
}

int toolset_choose(const char *name, const char *sandbox, const struct toolset **out,
                   struct error *err)
{
    if (sandbox && !is_sandbox_name(sandbox))
        return error_set(err, ERR_INVALID,
                         "--sandbox '%s' must be up to %d lower-case letters, digits and hyphens, "
                         "starting with a letter",
                         sandbox, MAX_SANDBOX_NAME);
    for (const struct toolset *at = toolsets; at < toolsets + ARRAY_LEN(toolsets); at++) {
        if (!text_equal(at->name, name ?: sandbox ? "bound" : "fleet"))
            continue;
        if (sandbox && !at->is_bound)
            return error_set(err, ERR_INVALID, "--sandbox goes only with --toolset bound");
        *out = at;
        return 0;
    }
    return error_set(err, ERR_INVALID, "--toolset '%s' is none of fleet, bound, code and named",
                     name);
}
