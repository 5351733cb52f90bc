#include <criterion/criterion.h>

#include "base/encoding.h"
#include "base/text.h"

TestSuite(text, .timeout = 10);

Test(text, utf8_repair_replaces_only_what_is_broken)
{
#define BAD "\xef\xbf\xbd"
    static const struct {
        const char *given, *repaired;
    } cases[] = {
        { "plain é € 😀", "plain é € 😀" },        { "a\xffz", "a" BAD "z" },
        { "cut \xe2\x82", "cut " BAD BAD },      { "\xc0\xaf", BAD BAD }, /* overlong */
        { "\xe0\x80\xaf", BAD BAD BAD },                                  /* overlong */
        { "\xed\xa0\x80", BAD BAD BAD },                                  /* a surrogate */
        { "\xf4\x90\x80\x80", BAD BAD BAD BAD },                          /* past U+10FFFF */
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer out = { 0 };
        size_t len = strlen(cases[i].given);
        utf8_repair(&out, cases[i].given, len);
        cr_expect_str_eq(buffer_text(&out), cases[i].repaired);
        cr_expect_eq(utf8_is_valid(cases[i].given, len), i == 0);
    }
}

Test(text, a_character_that_is_cut_off_is_held_back)
{
    const char *smile = "a😀";
    size_t expected[] = { 0, 1, 1, 1, 1, 5 };
    for (size_t len = 0; len <= 5; len++)
        cr_expect_eq(utf8_whole_len(smile, len), expected[len]);
}

Test(text, integers_are_whole_or_refused)
{
    int64_t value = 0;
    cr_expect(text_to_int("-42", &value) && value == -42);
    const char *refused[] = { "", "-", " 1", "1 ", "+1", "1.0", "0x1", "9223372036854775808" };
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        cr_expect_not(text_to_int(refused[i], &value), "%s", refused[i]);
}

Test(text, a_list_has_only_its_whole_items)
{
    cr_expect(text_lists("a, bc,,d", "bc,x", 2));
    cr_expect(text_lists("a, bc,,d", "d", 1));
    cr_expect_not(text_lists("a, bc,,d", "b", 1));
    cr_expect_not(text_lists("a, bc,,d", "", 0));
    cr_expect_not(text_lists(NULL, "a", 1));
}

Test(text, base64_matches_rfc_4648)
{
    const char *encoded[] = { "", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy" };
    for (size_t len = 0; len < ARRAY_LEN(encoded); len++) {
        auto_buffer struct buffer text = { 0 };
        auto_buffer struct buffer bytes = { 0 };
        base64_encode(&text, "foobar", len);
        cr_expect_str_eq(buffer_text(&text), encoded[len]);
        cr_expect(base64_decode(&bytes, encoded[len], strlen(encoded[len])));
        cr_expect(bytes.len == len && memcmp(buffer_text(&bytes), "foobar", len) == 0);
    }
}

Test(text, base64_takes_both_alphabets_and_refuses_the_rest)
{
    auto_buffer struct buffer out = { 0 };
    cr_expect(base64_decode(&out, "+/-\r\n_", 6));
    cr_expect_str_eq(out.data, "\xfb\xff\xbf");
    cr_expect_not(base64_decode(&out, "Z", 1));
    cr_expect_not(base64_decode(&out, "Zg=a", 4));
    cr_expect_not(base64_decode(&out, "Z g", 3));
}

Test(text, percent_decoding_keeps_stray_signs_and_refuses_nul)
{
    auto_buffer struct buffer out = { 0 };
    const char *text = "a%2Fb+100%+%zz%41";
    cr_expect(percent_decode(&out, text, strlen(text), true));
    cr_expect_str_eq(out.data, "a/b 100% %zzA");
    cr_expect_not(percent_decode(&out, "a%00", 4, true));
}

Test(text, json_quoting_escapes_all_that_json_forbids)
{
    auto_buffer struct buffer out = { 0 };
    json_quote(&out, "\"\\\n\0é\xff", 7);
    cr_expect_str_eq(out.data, "\"\\\"\\\\\\u000a\\u0000é\\ufffd\"");
}
