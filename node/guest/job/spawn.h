/* Starting processes, and reaping them and every orphan. */
#pragma once

#include <sys/queue.h>
#include <sys/resource.h>

#include "job/environment.h"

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

/* Call before the guest changes its own limits. */
void children_init(struct children *children, bool share_session);
/*
 * Returns once the program runs, as leader of a new group. `child` has its `exited` set, and must
 * last until that is called. The descriptors stay the caller's.
 */
int child_spawn(struct children *children, struct child *child, const struct spawn *spawn,
                struct error *err);
void children_reap(struct children *children);
