/* What a guest answers to a survey: only a bare digest may count as saved work. */
#include "fuzz.h"
#include "policy/work.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *output = take_text(&input, arena);
    struct work work = { WORK_UNPUSHED, .digest = "earlier", .recovered_ms = 1 };
    work_take_survey(&work, output, 2);

    assert(work_is_saved(&work) == (strlen(work.digest) == WORK_DIGEST_LEN &&
                                    text_equal(output, arena_printf(arena, "%s\n", work.digest))));
    assert(!strchr(work.detail, '\n'));
    assert(!utf8_is_valid(output, strlen(output)) ||
           utf8_is_valid(work.detail, strlen(work.detail)));
}
