/*
 * One table gives a program its flags, its PADDOCK_* variables and its --help. A flag beats its
 * variable, which beats the default. `--database-url` is PADDOCK_DATABASE_URL.
 *
 * Values pass through written_value, since not all that read env files take quotes and CRs off, and
 * a leading ~/ is the home folder. Only the text of a `flag_only` setting, which may be a command
 * or a label, is taken exactly.
 */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

enum setting_type {
    SETTING_TEXT,     /* const char *; NULL if unset */
    SETTING_SECRET,   /* const char *, trimmed; `@path` reads a file */
    SETTING_PEM_FILE, /* const char *: a path, which is checked to lead to PEM */
    SETTING_INT,      /* int64_t, within min and max if max is not 0 */
    SETTING_PERCENT,  /* the same, perhaps written with a % */
    SETTING_MIB,      /* the same, perhaps written as a size like 8G */
    SETTING_SECONDS,  /* the same, perhaps written as a duration */
    SETTING_DURATION, /* int64_t milliseconds, written as duration_parse reads it */
    SETTING_SWITCH,   /* bool; the flag needs no value */
    SETTING_LIST,     /* struct setting_list; repeat the flag or, unless `flag_only`, use commas */
};

struct setting_list {
    const char **items;
    size_t count;
};

struct setting {
    const char *name; /* NULL ends the table */
    enum setting_type type;
    size_t offset; /* into the program's own struct */
    const char *fallback;
    const char *help;
    const char *value_name; /* for --help */
    int64_t min, max;
    char letter; /* short flag */
    bool required;
    bool flag_only; /* has no variable */
};

struct usage {
    const char *command;  /* "paddock exec" */
    const char *operands; /* "ID COMMAND..."; NULL refuses any */
    const char *summary;
    const struct setting *settings;
    /* Once this many operands are seen, flags end, as they do at `--`. 0: never. */
    size_t flags_end_after;
};

enum {
    SETTINGS_PRINTED = 1, /* --help or --version was answered: exit 0 */
};

/*
 * Fills the zeroed `values` from `argv`, whose first word is skipped. Text lives in `arena` or in
 * `argv`. `operands` may be NULL if the usage has none. Returns 0, SETTINGS_PRINTED or -1.
 */
int settings_parse(const struct usage *usage, int argc, char **argv, struct arena *arena,
                   void *values, struct setting_list *operands, struct error *err);
/* The row that the first `len` bytes of `word` name, as --name or -n; else NULL. */
const struct setting *settings_find_flag(const struct setting *table, const char *word, size_t len);
