/* The pipes or the terminal between the guest and a new job. */
#pragma once

#include "guest.pb-c.h"
#include "job/output.h"
#include "job/spawn.h"

#define auto_plumbing __attribute__((cleanup(plumbing_release)))
#define PLUMBING_EMPTY                                                                             \
    {                                                                                              \
        .theirs = { -1, -1, -1 }, .input = -1, .output = { -1, -1 }                                \
    }

struct plumbing {
    int theirs[STDIO_COUNT];
    /* Non-blocking, and -1 where there is none. */
    int input;
    int output[STREAM_COUNT];
};

int plumbing_open(struct plumbing *plumbing, const Guest__Start *start, const struct account *owner,
                  struct error *err);
/* Closes what was not taken. */
void plumbing_release(struct plumbing *plumbing);

/* Both ends of a new PTY. Only the master is non-blocking. */
int terminal_open(int *master, int *slave, struct error *err);
int terminal_resize(int master, const Guest__Size *size, struct error *err);
