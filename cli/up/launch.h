/* Starting a program with its own user, environment and log. */
#pragma once

#include "base/arena.h"
#include "up/account.h"

/* Where a program finds `folder`, even if it may not enter the folders above. */
#define LAUNCH_FOLDER_FD 3
#define LAUNCH_FOLDER_PATH "/proc/self/fd/3"

/* An argument or environment list, always ended by NULL. Zeroed, it is empty. */
struct words {
    const char **items;
    size_t count;
};

#define WORDS_ADD(arena, words, ...) words_add(arena, words, (const char *[]){ __VA_ARGS__, NULL })
void words_add(struct arena *arena, struct words *words, const char *const *more);

struct launch {
    struct words argv; /* the first is an absolute path */
    struct words env;
    const struct account *user; /* NULL stays root */
    const char *folder;         /* optional */
    int stop_signal;            /* also sent by the kernel, should we die first */
};

/* The variables that a service takes over from us: settings, but no secrets. */
struct words launch_environment(struct arena *arena);
/* Adds each of our variables whose name starts with `prefix`. */
void launch_inherit(struct arena *arena, struct words *env, const char *prefix);

/* Starts it in a session of its own, writing to `output`. A failure to exec is reported there. */
int launch_start(const struct launch *launch, int output, pid_t *pid, struct error *err);
