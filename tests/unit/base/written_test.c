#include <criterion/criterion.h>

#include "base/text.h"
#include "base/written.h"

#define MARK "\xef\xbb\xbf"

TestSuite(written, .timeout = 10);

Test(written, a_mark_and_the_cr_of_each_line_end_are_dropped)
{
    static const char text[] = MARK "x\r\n\r\ny\rz" MARK "\r";
    auto_buffer struct buffer out = { 0 };
    written_append(&out, (struct bytes){ text, strlen(text) });
    cr_expect_str_eq(out.data, "x\n\ny\rz" MARK "\r");
}

Test(written, only_quotes_around_the_whole_value_go)
{
    static const struct {
        const char *given, *value;
    } cases[] = {
        { MARK "\"key\"\r\n", "key" },
        { " ' key ' ", "key" },
        { "\"host=a password='b'\"", "host=a password='b'" },
        { "host=a password='b'", "host=a password='b'" },
        { "\"a\",\"b\"", "\"a\",\"b\"" },
        { "\"key'", "\"key'" },
        { "\"", "\"" },
        { "", "" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_free char *copy = xstrdup(cases[i].given);
        const char *value = written_value(copy);
        cr_expect_str_eq(value, cases[i].value);
    }
}

Test(written, sizes_are_in_the_flags_unit_unless_they_say_otherwise)
{
    static const struct {
        const char *text;
        int64_t mib; /* -1: refused */
    } cases[] = {
        /* clang-format off */
        { "512", 512 }, { "512m", 512 }, { "512MiB", 512 }, { "8G", 8192 }, { "8Gi", 8192 },
        { " 8 gb\r", 8192 }, { "1.5G", 1536 }, { "1T", 1 << 20 }, { "1025K", 2 }, { "1B", 1 },
        { "0", 0 }, { "", -1 }, { "G", -1 }, { "-1", -1 }, { "1.024", -1 }, { "1,024", -1 },
        { "8 G 1", -1 }, { "8Gbit", -1 }, { "50%", -1 }, { "99999999999T", -1 },
        /* clang-format on */
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t mib = -1;
        written_size(cases[i].text, MIB, &mib, &(struct error){ 0 });
        cr_expect_eq(mib, cases[i].mib, "%s", cases[i].text);
    }
}
