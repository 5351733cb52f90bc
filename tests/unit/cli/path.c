#include "path.h"

#include <criterion/criterion.h>

Test(path, lies_below_only_whole_folders)
{
    static const char *const cases[][3] = {
        { "/a", "/a", "" }, { "/a/b/c", "/a", "/b/c" }, { "/ab", "/a", "elsewhere" },
        { "/", "/", "" },   { "/a", "/", "/a" },        { "", "/", "elsewhere" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_str_eq(path_below(cases[i][0], cases[i][1]) ?: "elsewhere", cases[i][2],
                         "case %zu", i);
}
