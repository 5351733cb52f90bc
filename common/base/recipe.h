/* The built-in templates, whose recipes are the folders in ops/templates. */
#pragma once

#include <stdbool.h>

bool recipe_exists(const char *name);
