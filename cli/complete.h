/*
 * `paddock --complete WORD...`, which the scripts in ops/completions call. It prints what may stand
 * in place of the last word, as lines of "CANDIDATE<tab>DESCRIPTION", or else the one line
 * ":files" or ":folders".
 */
#pragma once

#include "verb.h"

/* NULL ends `words`, which follow the program's name. Returns the exit status. */
int complete_main(const struct verb *const *verbs, size_t verb_count, char *const *words);
