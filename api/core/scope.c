#include "core/scope.h"

#include "base/text.h"

static const char *const names_of[SCOPE_COUNT] = {
    [SCOPE_NONE] = "none",
    [SCOPE_PUBLIC] = "public",
    [SCOPE_SANDBOX_READ] = "sandbox.read",
    [SCOPE_SANDBOX_CREATE] = "sandbox.create",
    [SCOPE_SANDBOX_WRITE] = "sandbox.write",
    [SCOPE_EXEC] = "exec",
    [SCOPE_FILE_READ] = "file.read",
    [SCOPE_FILE_WRITE] = "file.write",
    [SCOPE_TEMPLATE_WRITE] = "template.write",
    [SCOPE_BOUND] = "bound",
    [SCOPE_EGRESS_WRITE] = "egress.write",
    [SCOPE_ADMIN] = "admin",
    [SCOPE_FLEET] = "fleet",
};

const char *scope_name(enum scope scope)
{
    return names_of[scope];
}

uint32_t scopes_parse(const char *names)
{
    auto_free char *copy = xstrdup(names);
    uint32_t scopes = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        for (enum scope scope = SCOPE_PUBLIC + 1; scope < SCOPE_COUNT; scope++) {
            if (text_equal(name, "*") || text_equal(name, names_of[scope]))
                scopes |= SCOPE_BIT(scope);
        }
    }
    return scopes;
}

const char *scopes_format(struct arena *arena, uint32_t scopes)
{
    auto_buffer struct buffer names = { 0 };
    for (enum scope scope = SCOPE_PUBLIC + 1; scope < SCOPE_COUNT; scope++) {
        if (scopes & SCOPE_BIT(scope))
            buffer_printf(&names, "%s%s", names.len ? "," : "", names_of[scope]);
    }
    return arena_strdup(arena, buffer_text(&names));
}
