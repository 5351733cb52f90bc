#include "output.h"

#include <criterion/criterion.h>

#include "base/clock.h"
#include "table.h"

TestSuite(output, .timeout = 30);

Test(output, nothing_escaped_can_steer_a_terminal)
{
    static const char *const cases[][2] = {
        { "plain ünï 字", "plain ünï 字" },
        { "a\nb\tc\r", "a\\nb\\tc\\x0d" },
        { "\x1b[2J\x7f", "\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\\u009b" },
        { "\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c" },
        { "\x9b cut \xe2\x80", "\\x9b cut \\xe2\\x80" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer out = { 0 };
        output_escape(&out, cases[i][0]);
        cr_expect_str_eq(buffer_text(&out), cases[i][1]);
    }
}

Test(output, times_are_shown_in_their_two_largest_units)
{
    static const struct {
        int64_t ahead_s;
        const char *text;
    } cases[] = {
        { 2 * 3600 + 5 * 60 + 50, "in 2h5m" },
        { -(3 * 86400 + 60), "3d ago" },
        { INT64_C(7000) * 365 * 86400, "no deadline" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer out = { 0 };
        auto_json json_t *time =
            json_string(time_format(clock_unix_ms() + cases[i].ahead_s * 1000).text);
        table_relative_time(&out, time);
        cr_expect_str_eq(buffer_text(&out), cases[i].text);
    }
}

Test(output, sizes_have_three_digits_and_no_exponent)
{
    static const struct {
        json_int_t bytes;
        const char *text;
    } cases[] = {
        { 999, "999 B" },
        { 1536, "1.5 KiB" },
        { 999 * MIB + 600 * KIB, "0.976 GiB" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer out = { 0 };
        auto_json json_t *size = json_integer(cases[i].bytes);
        table_bytes(&out, size);
        cr_expect_str_eq(buffer_text(&out), cases[i].text);
    }
}
