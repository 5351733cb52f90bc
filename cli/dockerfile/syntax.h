/* The text of a Dockerfile: its instructions, and the words of each. Pure. */
#pragma once

#include "client/json.h"

/* Set `rest` to the whole text, which is cut up in place, and zero `line`. */
struct scanner {
    struct arena *arena;
    char *rest;
    int line;
};

struct instruction {
    int line;            /* where it begins, from 1 */
    const char *keyword; /* in upper case */
    const char *text;    /* all that follows, with its lines joined */
};

/* False at the end. */
bool syntax_next(struct scanner *scanner, struct instruction *out);
/* A RUN's text as a script, with the here-documents that follow it. NULL on failure. */
const char *syntax_script(struct scanner *scanner, const char *text, struct error *err);

/* Takes a leading `--flag` or `--flag=value` off the text. NULL if there is none. */
const char *syntax_take_flag(struct arena *arena, const char **text);
/* A new array if the text is a JSON list of strings, else NULL. */
json_t *syntax_exec_form(const char *text);
/*
 * A new array of its words without their quotes, or with `is_one` of all of it as one word. A $
 * that was quoted comes out as \$, for base/variables.h. NULL on failure.
 */
json_t *syntax_words(const char *text, bool is_one, struct error *err);
