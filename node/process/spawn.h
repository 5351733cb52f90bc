/* Runs a helper program to its end. What it leaves running is in a session of its own and, if a
 * cgroup was given, out of the agent's: so it outlives the agent. Blocks; safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "process/cgroup.h"
#include "process/patience.h"

#define SPAWN_MAX_FDS 8

/* A list that ends with NULL, as `argv` does. It lasts to the end of the enclosing block. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct spawn {
    const char *const *argv; /* the first is an absolute path */
    const char *dir;         /* its working folder; may be NULL */
    struct patience patience;
    /* It is not killed with the agent. The caller must make the next agent wait for it. */
    bool must_finish;

    const struct cgroup *cgroup; /* may be NULL */
    const char *netns;           /* the path of a network namespace; may be NULL */
    /* Runs in the child, in a mount namespace of its own, so it may only make system calls.
     * Returns NULL, or what it failed to do, with errno set. May be NULL. */
    const char *(*prepare)(const void *context);
    const void *context;

    const int *fds; /* become descriptors 3, 4, ... */
    size_t fd_count;

    /* The path of a FIFO for its standard streams, if a process that it leaves behind keeps them.
     * Unlike a file, a FIFO cannot be made to fill the disk. May be NULL. */
    const char *console;
    /* If `output_max_bytes` is set, standard output is copied to `output_fd`, and more than that is
     * ERR_TOO_LARGE. */
    int output_fd;
    uint64_t output_max_bytes;
    struct buffer *text; /* gets the start of what it printed; may be NULL */
};

/* Fails, quoting what the program said, unless it exits with 0. */
int spawn_run(const struct spawn *spawn, struct error *err);

/* For `prepare`: takes this user and group id for good, and no other group. Fails with errno. */
int spawn_become_user(uid_t id);

/* The absolute path of `name` on PATH or in the sbin folders, else NULL. The caller frees it. */
char *spawn_find_program(const char *name);

/* Appends what a non-blocking descriptor has ready, up to a small total, and drops the rest of one
 * read. It may come from a guest, so it is turned into one line of printable ASCII. */
void spawn_read_text(int fd, struct buffer *text);
