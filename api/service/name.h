/* The names that users choose. `what` begins the error's sentence. */
#pragma once

#include "base/error.h"
#include "base/pairs.h"

/* Fit for a host name: a-z, 0-9 and -, starting with a letter, at most 63. */
int name_check_label(const char *what, const char *name, struct error *err);
/* For templates and their tags: letters, digits and ._-, at most 128. */
int name_check_word(const char *what, const char *name, struct error *err);
/* The keys of an environment: anything without '='. */
int name_check_variables(const struct pairs *env, struct error *err);
