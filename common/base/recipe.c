#include "base/recipe.h"

#include "base/text.h"

bool recipe_exists(const char *name)
{
    static const char *const names[] = { RECIPE_NAMES };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (text_equal(name, names[i]))
            return true;
    }
    return false;
}
