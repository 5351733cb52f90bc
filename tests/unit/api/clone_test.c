#include <criterion/criterion.h>

#include "base/text.h"
#include "mcp/fleet/clone.h"

TestSuite(clone, .timeout = 10);

Test(clone, a_repo_gets_the_folder_that_git_gives_it)
{
    static const char *const cases[][2] = {
        { "https://git.test/team/app.git", "/workspace/app" },
        { "https://git.test/team/app//", "/workspace/app" },
        { "https://git.test/team/app/.git/", "/workspace/app" },
        { "git@git.test:app.git", "/workspace/app" },
        { "https://git.test/.." },
        { "/.git" },
    };
    auto_arena struct arena arena = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *folder = clone_folder(&arena, cases[i][0]);
        cr_expect(cases[i][1] ? text_equal(folder, cases[i][1]) : !folder, "%s", cases[i][0]);
    }
}
