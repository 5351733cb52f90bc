#include "job/environment.h"

#include <unistd.h>

#include "base/text.h"
#include "wire/guest.h"

#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void environment_put(struct environment *environment, char *item, size_t name_len)
{
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], item, name_len + 1) == 0) {
            environment->items[i] = item;
            return;
        }
    }
    if (environment->count + 1 >= environment->capacity) {
        environment->capacity = 2 * environment->capacity + 32;
        char **grown = ARENA_NEW(environment->arena, char *, environment->capacity);
        for (size_t i = 0; i < environment->count; i++)
            grown[i] = environment->items[i];
        environment->items = grown;
    }
    environment->items[environment->count++] = item;
}

struct environment environment_of(const struct account *account, struct arena *arena)
{
    const char *const defaults[][2] = {
        { "PATH", STANDARD_PATH },    { "HOME", account->home },   { "USER", account->name },
        { "LOGNAME", account->name }, { "SHELL", account->shell },
    };
    struct environment environment = { .arena = arena };

    for (size_t i = 0; i < ARRAY_LEN(defaults); i++)
        environment_put(&environment, arena_printf(arena, "%s=%s", defaults[i][0], defaults[i][1]),
                        strlen(defaults[i][0]));
    for (char **own = environ; *own; own++) {
        const char *item = text_after(*own, GUEST_JOB_VARIABLE);
        if (item && strchr(item, '='))
            environment_put(&environment, (char *)item, strcspn(item, "="));
    }
    return environment;
}

int environment_add(struct environment *environment, char *const *items, size_t count,
                    struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        size_t name_len = strcspn(items[i], "=");
        if (name_len == 0 || !items[i][name_len])
            return error_set(err, ERR_INVALID, "environment variable '%.*s' is not NAME=value",
                             (int)name_len, items[i]);
        environment_put(environment, items[i], name_len);
    }
    return 0;
}
