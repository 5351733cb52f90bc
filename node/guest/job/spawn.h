/* Starting processes, and reaping them and every orphan. */
#pragma once

#include <sys/queue.h>
#include <sys/resource.h>

#include "account.h"

#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum {
    STDIO_COUNT = 3
};

struct child {
    LIST_ENTRY(child) link;
    pid_t pid;
    void (*exited)(struct child *child, int status);
};

struct children {
    LIST_HEAD(, child) awaited;
    struct rlimit descriptor_limit; /* as the runtime set it */
    bool share_session;             /* see main.c */
    bool any;                       /* whether the sandbox has a process besides the guest */
};

/* NAME=value strings, one per name, and then NULL. */
struct environment {
    struct arena *arena;
    char **items;
    size_t count, capacity;
};

struct spawn {
    char *const *argv;
    size_t argc;
    const struct account *account;
    const struct environment *environment;
    int folder;
    int stdio[STDIO_COUNT];
    bool terminal; /* stdin becomes the controlling terminal */
    uint64_t serial;
};

/* PATH, HOME, USER, LOGNAME and SHELL. */
struct environment environment_of(const struct account *account, struct arena *arena);
/* Borrows the strings. A later value replaces an earlier one. */
int environment_add(struct environment *environment, char *const *items, size_t count,
                    struct error *err);

/* Call before the guest changes its own limits. */
void children_init(struct children *children, bool share_session);
/*
 * Returns once the program runs, as leader of a new group. `child` has its `exited` set, and must
 * last until that is called. The descriptors stay the caller's.
 */
int child_spawn(struct children *children, struct child *child, const struct spawn *spawn,
                struct error *err);
void children_reap(struct children *children);
