#include "client/env_file.h"

#include "base/text.h"

const char *env_file_text(struct arena *arena, const char *url, const char *api_key,
                          const char *domain)
{
    return arena_printf(arena,
                        "export PADDOCK_URL=%s\n"
                        "export PADDOCK_API_KEY=%s\n"
                        "export E2B_API_URL=%s\n"
                        "export E2B_SANDBOX_URL=%s\n"
                        "export E2B_VOLUME_API_URL=%s\n"
                        "export E2B_DOMAIN=%s\n"
                        "export E2B_API_KEY=%s\n",
                        url, api_key, url, url, url, domain, api_key);
}

bool env_file_is_ours(const char *text)
{
    return text_after(text, "export PADDOCK_URL=") != NULL;
}

const char *env_file_value(struct arena *arena, const char *text, const char *name)
{
    const char *start = arena_printf(arena, "export %s=", name);
    for (char *rest = arena_strdup(arena, text), *line; (line = strsep(&rest, "\n"));) {
        const char *value = text_after(line, start);
        if (value)
            return value;
    }
    return "";
}
