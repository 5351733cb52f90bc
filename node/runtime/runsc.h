/* How the gvisor runtime calls runsc. Blocks; safe from any thread. */
#pragma once

#include "process/spawn.h"
#include "runtime/runtime.h"

/* The container's name. Each has a state folder of its own, so one name serves all. */
#define RUNSC_NAME "paddock"
#define RUNSC_STATE "state" /* relative, to keep the path of the control socket short */
#define RUNSC_DISK "disk"

struct gvisor {
    struct runtime runtime;
    char *runsc;
    /* Read-only copies in memory, which a sandbox can neither change nor see the path of. */
    int boot_fd;
    int guest_fd;
};

/* Runs `runsc WORDS... RUNSC_NAME OPERANDS...` in the machine's folder; both lists end with NULL,
 * and `operands` may be NULL. Of `how`, all is used but argv and dir. */
int runsc_call(const struct gvisor *gvisor, const struct machine *machine, const char *const *words,
               const char *const *operands, struct spawn how, struct error *err);

/* Writes the bundle and has `runsc run` or `runsc restore`, as `words` says, make the sandbox. */
int runsc_launch(const struct gvisor *gvisor, const struct machine *machine,
                 const struct launch *launch, const char *const *words, struct spawn how,
                 struct error *err);
