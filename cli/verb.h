/* A verb is a row: its flags, its operands and the function that carries it out. */
#pragma once

#include "base/settings.h"

#define ANY_NUMBER SIZE_MAX

/* One run of a verb. All that it points to lives in `arena` or in argv. */
struct call {
    struct arena *arena;
    const void *options; /* the verb's own struct, filled from its settings */
    const char **operands;
    size_t operand_count;
    bool json;
    struct client *client; /* NULL for a verb that is `local` */
    const char *program;   /* how we were started, for starting us again */
    int exit_status;       /* if left at 0, follows from the verb's result */
};

struct verb {
    const char *name; /* one word or two */
    const char *alias;
    const char *operands; /* for --help; NULL if there are none */
    size_t min_operands, max_operands;
    size_t flags_end_after;
    const char *summary; /* the first line goes in the list of verbs */
    const struct setting *settings;
    size_t options_size;
    bool local;        /* acts on this machine, so takes no server, key or --json */
    bool needs_no_key; /* sends nothing, so a URL is enough */
    bool (*is_offline)(const void *options); /* optional: with these, it needs no API at all */
    int (*run)(struct call *call, struct error *err);
};

/* How many of `words`, which NULL ends, spell out its name or alias. 0 if they do not. */
int verb_match(const struct verb *verb, char *const *words);
/* Its own settings, and those that all verbs share. */
const struct setting *verb_settings(const struct verb *verb, struct arena *arena);

/* `argv[0]` is the last word of the verb's name. Prints any error, and returns the exit status. */
int verb_main(const struct verb *verb, const char *program, int argc, char **argv);
