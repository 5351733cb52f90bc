/* Running a program to its end, here or in a sandbox. All of it blocks. */
#pragma once

#include "client/envd.h"
#include "stream.h"

struct program {
    const struct envd *sandbox; /* NULL is this machine */
    const char *const *argv;    /* ended by NULL */
    /* Here only: it gets none of the user's variables or git settings, and a cap on memory. */
    bool is_isolated;

    /* Each is optional. */
    const struct buffer *input;
    FILE *input_file;
    struct buffer *output;
    FILE *output_file;
    int64_t max_output; /* from a sandbox, into the file */
};

/* A status other than 0 is an error, in the words of the program's stderr. */
int program_run(const struct program *program, struct error *err);

/* Runs a script of sh with these arguments, and returns what it prints, less the last line feed. */
#define SCRIPT(sandbox, arena, err, script, ...)                                                   \
    program_ask(sandbox, (const char *[]){ "sh", "-ec", script, "sh", __VA_ARGS__, NULL }, arena,  \
                err)
/* NULL on failure. */
const char *program_ask(const struct envd *sandbox, const char *const *argv, struct arena *arena,
                        struct error *err);

/* Takes in what a program prints, as it does. */
typedef int program_reader(void *context, FILE *output, struct error *err);
/* program_run for this machine, with a reader in place of an output. */
int program_read(const struct program *program, program_reader *read, void *context,
                 struct error *err);

/* From now on SIGINT, SIGTERM and SIGHUP make programs fail, so that their callers can tidy up. */
void program_defer_signals(void);
/* Copies exactly `len` bytes, unless such a signal comes. */
int stream_copy(FILE *from, int to, int64_t len, struct error *err);
