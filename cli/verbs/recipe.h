/* Built-in templates, which are built on this machine rather than through the API. */
#pragma once

#include "base/recipe.h"
#include "verb.h"

/* For a name that recipe_exists knows. Shows progress, and returns once the API offers it. */
int recipe_build(struct call *call, const char *name, struct error *err);
