/* A cluster's env file: a value is the rest of its line, and what `up` writes is read back. */
#include "client/env_file.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = arena_memdup(arena, input.data, input.len);
    const char *found = env_file_value(arena, text, "PADDOCK_API_KEY");
    assert(!strchr(found, '\n'));
    assert(!*found || strstr(arena_printf(arena, "\n%s\n", text),
                             arena_printf(arena, "\nexport PADDOCK_API_KEY=%s\n", found)));

    const char *url = take_line(&input, arena), *key = take_line(&input, arena);
    const char *written = env_file_text(arena, url, key, "domain");
    assert(env_file_is_ours(written));
    assert(text_equal(env_file_value(arena, written, "PADDOCK_URL"), url));
    assert(text_equal(env_file_value(arena, written, "PADDOCK_API_KEY"), key));
}
