#include "service/name.h"

#include <ctype.h>
#include <string.h>

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

int name_check_label(const char *what, const char *name, struct error *err)
{
    size_t len = strspn(name, LABEL_CHARACTERS);
    if (name[len] || len > 63 || !islower((unsigned char)name[0]))
        return error_set(err, ERR_INVALID,
                         "%s must be up to 63 of a-z, 0-9 and -, starting with a letter, not '%s'",
                         what, name);
    return 0;
}

int name_check_word(const char *what, const char *name, struct error *err)
{
    size_t len = strspn(name, LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._");
    if (name[len] || len > 128 || !isalnum((unsigned char)name[0]))
        return error_set(err, ERR_INVALID,
                         "%s must be up to 128 letters, digits, dots, - and _, not '%s'", what,
                         name);
    return 0;
}

int name_check_variables(const struct pairs *env, struct error *err)
{
    for (size_t i = 0; i < env->count; i++) {
        if (strchr(env->items[i].key, '='))
            return error_set(err, ERR_INVALID, "a variable's name cannot hold '=': %s",
                             env->items[i].key);
    }
    return 0;
}
