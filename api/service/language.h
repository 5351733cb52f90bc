/*
 * The languages of one-shot execution. Their table is ops/templates/code/languages.toml, and is
 * read from the built template, so commands and versions are always those of the image.
 */
#pragma once

#include "service/template.h"

#define CODE_TEMPLATE "code"

struct language {
    const char *id, *name, *version;
    struct texts aliases;
    const char *file; /* that the code is saved as */
    const char *example;
    const char *compile; /* a shell command, or NULL */
    const char *run;
    const char *out_of_memory; /* what it prints as it dies so, or NULL */
};

struct language_table {
    struct template_record source;
    const char *user; /* who may write only to the scratch folder */
    struct language *items;
    size_t count;
};

extern const struct action language_list_action;

/* ERR_NOT_FOUND, with the command that builds it, if there is no such template yet. */
int language_list(struct call *call, struct language_table *out, struct error *err);
/* By id or alias, in any case. NULL, with ERR_INVALID and the choices, if there is none. */
const struct language *language_find(const struct language_table *table, const char *name,
                                     struct error *err);
