#include <criterion/criterion.h>

#include "mcp/excerpt.h"

TestSuite(excerpt, .timeout = 10);

static bool take(struct excerpt *excerpt, uint64_t offset, const char *text)
{
    return excerpt_take(excerpt, offset, (struct bytes){ text, strlen(text) });
}

static void expect_shown(const struct excerpt *excerpt, bool has_ended, const char *text,
                         bool is_cut, uint64_t next)
{
    auto_buffer struct buffer out = { 0 };
    struct shown shown = excerpt_show(excerpt, has_ended, &out);
    cr_expect_str_eq(buffer_text(&out), text);
    cr_expect_eq(shown.is_cut, is_cut);
    cr_expect_eq(shown.next, next);
}

Test(excerpt, long_output_keeps_both_ends_and_counts_the_rest)
{
    auto_excerpt struct excerpt excerpt = { .budget = 9, .keeps_tail = true };
    take(&excerpt, 0, "abcdefghi");
    expect_shown(&excerpt, true, "abcdefghi", false, 9);
    take(&excerpt, 9, "jklmnopqrstuvwx");
    take(&excerpt, 24, "yz");
    expect_shown(&excerpt, true, "abc\n[17 bytes left out]\nuvwxyz", true, 3);
}

Test(excerpt, a_page_stops_where_the_next_begins)
{
    auto_excerpt struct excerpt excerpt = { .budget = 5, .start = 10 };
    cr_expect(take(&excerpt, 10, "abc"));
    cr_expect_not(take(&excerpt, 13, "d€€€"));
    expect_shown(&excerpt, false, "abcd", true, 14);
}

Test(excerpt, half_a_character_waits_for_its_other_half)
{
    auto_excerpt struct excerpt excerpt = { .budget = 50 };
    take(&excerpt, 0, "a\xe2\x82");
    expect_shown(&excerpt, false, "a", false, 1);
    expect_shown(&excerpt, true, "a\xe2\x82", false, 3);
}

Test(excerpt, bytes_that_are_gone_are_owned_up_to)
{
    auto_excerpt struct excerpt excerpt = { .budget = 50 };
    take(&excerpt, 100, "late");
    cr_expect_not(take(&excerpt, 200, "later"));
    expect_shown(&excerpt, true, "[100 earlier bytes are no longer kept]\nlate", true, 104);
}

Test(excerpt, the_budget_counts_escapes)
{
    cr_expect_eq(excerpt_fit((struct bytes){ "\1\1\1", 3 }, 13), 2);
    cr_expect_eq(excerpt_fit((struct bytes){ "\n\n\n", 3 }, 5), 2);
}
