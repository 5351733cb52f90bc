/* Host names, and the patterns that match them. Pure functions, safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DOMAIN_SIZE 254

/* In lower case, without a final dot, and only of a-z 0-9 _ - and dots: safe to log and compare. */
struct domain {
    char text[DOMAIN_SIZE];
};

/* `text` needs no terminator. An address is not a name: the last label must begin with a letter. */
bool domain_parse(const char *text, size_t length, struct domain *out);

/* A name, or "*." and a name. */
bool domain_pattern_is_valid(const char *pattern);
/* For a valid pattern. A wildcard stands for one label or several, but not for none. */
bool domain_matches(const char *pattern, const struct domain *name);
