/* The built-in templates, whose recipes are the folders in ops/templates. */
#pragma once

#include <stdbool.h>

bool recipe_exists(const char *name);
/* The script that builds one, in the checkout that this program was compiled from. */
const char *recipe_builder(void);
