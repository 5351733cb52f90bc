/* The variables of a new process. */
#pragma once

#include "account.h"

/* NAME=value strings, one per name, and then NULL. */
struct environment {
    struct arena *arena;
    char **items;
    size_t count, capacity;
};

/* PATH, HOME, USER, LOGNAME and SHELL, then the runtime's defaults. */
struct environment environment_of(const struct account *account, struct arena *arena);
/* Borrows the strings. A later value replaces an earlier one. */
int environment_add(struct environment *environment, char *const *items, size_t count,
                    struct error *err);
