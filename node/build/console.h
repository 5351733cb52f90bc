/*
 * The node's own commands in a sandbox, on one connection to its guest. Every call blocks, within
 * the patience given, and fails as soon as the machine dies. A console belongs to one thread.
 */
#pragma once

#include "build/transcript.h"
#include "guest.pb-c.h"
#include "instance/instance.h"
#include "process/spawn.h"

#define auto_console __attribute__((cleanup(console_close)))
#define CONSOLE_CLOSED ((struct console){ .fd = -1 })
#define SHELL_COMMAND(script) WORDS("/bin/bash", "-l", "-c", (script))

struct console {
    struct instance *instance;
    struct patience patience;
    int fd;
    struct arena reply_arena;
};

int console_open(struct console *console, struct instance *instance, struct patience patience,
                 struct error *err);
void console_close(struct console *console);

/* Turns the console into a stream to a port in the sandbox: `fd` then carries its bytes. */
int console_dial(struct console *console, uint16_t port, struct error *err);

/* Makes a program of the host's available inside, at `path`, and takes it away again. */
int console_lend(struct console *console, const char *program, const char *path, struct error *err);
int console_remove(struct console *console, const char *path, struct error *err);

struct console_job {
    const char *const *argv;
    const Build__Context *context; /* NULL: root, in / */
    bool takes_input;
    struct transcript *transcript; /* gets its output */

    /* Set as it runs. */
    char id[32];
    uint64_t offsets[2];
    bool has_ended;
    uint32_t exit_code;
    struct error failure; /* how it ended, unless with 0 */
};

int console_start(struct console *console, struct console_job *job, struct error *err);
/* Empty `data` closes its input. What a job that has ended cannot take is dropped. */
int console_feed(struct console *console, struct console_job *job, struct bytes data,
                 struct error *err);
/* Takes the output that there is now, and notes if the job has ended. */
int console_peek(struct console *console, struct console_job *job, struct error *err);
/* Follows the job to its end, whatever that is, and kills the processes that it left behind. */
int console_finish(struct console *console, struct console_job *job, struct error *err);
