/* Header values of the form `kind; name=value; name="value"`, and Range. */
#pragma once

#include "service/files.h"

/* Whether the value, which may be NULL, is of that kind. */
bool media_is(const char *value, const char *kind);
/* Unquoted, in `arena`. NULL if it is absent or its quotes are not closed. */
char *media_parameter(struct arena *arena, const char *value, const char *name);

/* False for anything but one well-formed range of bytes: such a header is ignored. */
bool range_parse(const char *value, struct file_range *out);
