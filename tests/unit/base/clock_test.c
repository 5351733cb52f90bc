#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/memory.h"

TestSuite(clock, .timeout = 10);

Test(clock, every_spelling_of_an_instant_is_that_instant)
{
    const char *spellings[] = {
        "2030-01-31T12:00:00.250Z",
        "2030-01-31 12:00:00.25z",
        "2030-01-31T14:00:00.250+02:00",
        "2030-01-31T06:30:00.250999999-0530",
        "2030-01-31 13:00:00,250 +01",
        "2030-01-31 12:00:00.250 UTC",
        "1896091200.25",
        "1896091200250",
    };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        struct error err;
        int64_t unix_ms = 0;
        cr_expect_eq(time_parse(spellings[i], &unix_ms, &err), 0, "%s", spellings[i]);
        cr_expect_eq(unix_ms, 1896091200250, "%s", spellings[i]);
    }
    cr_expect_eq(strcmp(time_format(1896091200250).text, spellings[0]), 0);
}

Test(clock, seconds_may_be_left_out_or_leap)
{
    const char *spellings[] = { "2030-02-01 00:00Z", "2030-01-31T23:59:60Z", "1896134400" };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        int64_t unix_ms = 0;
        time_parse(spellings[i], &unix_ms, &(struct error){ 0 });
        cr_expect_eq(unix_ms, 1896134400000, "%s", spellings[i]);
    }
}

Test(clock, ambiguous_and_impossible_times_are_refused)
{
    /* clang-format off */
    const char *refused[] = {
        "", "yesterday", "2030-01-31", "2030-01-31T12:00:00", "2030-01-31 12:00:00 CST",
        "2030-02-30T00:00:00Z", "2030-00-10T00:00:00Z", "2030-01-00T00:00:00Z",
        "2030-01-31T24:00:00Z", "2030-01-31T12:00:00Zx", "2030-01-31T12:00:00+2",
        "2030-01-31T12:00:00+02:", "2030-01-31T12:00:00 02:00", "30-01-31T12:00:00Z",
        "01/02/2030 12:00Z", "0", "3600", "-1", "20300131", "203001311200", "0000000001",
        "1896091200250000", "1896091200.", "1.8e9",
    };
    /* clang-format on */
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        cr_expect_eq(time_parse(refused[i], &(int64_t){ 0 }, &(struct error){ 0 }), -1, "%s",
                     refused[i]);
}

Test(clock, durations_are_seconds_unless_they_say_otherwise)
{
    static const struct {
        const char *text;
        int64_t ms; /* -1: refused */
    } cases[] = {
        /* clang-format off */
        { "1800", 1800000 }, { "30m", 1800000 }, { " 30 min\r\n", 1800000 }, { "0.5H", 1800000 },
        { "1h30m", 5400000 }, { "1 hour 30 minutes", 5400000 }, { "1.5h", 5400000 },
        { "7d", 604800000 }, { "1w", 604800000 }, { "250ms", 250 }, { "4.35s", 4350 }, { "0", 0 },
        { "", -1 }, { "-5", -1 }, { "m", -1 }, { "1h30", -1 }, { "30 1h", -1 }, { "1.800", -1 },
        { "1,800", -1 }, { "1,5h", -1 }, { "6M", -1 }, { "1mo", -1 }, { "00:30", -1 },
        { "1e3s", -1 }, { "0x10", -1 }, { "inf", -1 }, { "99999999999d", -1 },
        /* clang-format on */
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t ms = -1;
        duration_parse(cases[i].text, &ms, &(struct error){ 0 });
        cr_expect_eq(ms, cases[i].ms, "%s", cases[i].text);
    }
}
