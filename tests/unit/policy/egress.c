#include "policy/egress.h"

#include <criterion/criterion.h>

#include "base/text.h"
#include "policy/denial.h"

#define ALL EGRESS_EVERYWHERE

/* Each list ends at its first NULL. */
struct lists {
    const char *allow[4], *deny[4];
    bool off;
};

static struct error err;
static struct egress_rules rules;

static int compile(const struct lists *lists)
{
    struct egress_policy policy = { lists->off, lists->allow, .deny = lists->deny };
    while (lists->allow[policy.allow_count])
        policy.allow_count++;
    while (lists->deny[policy.deny_count])
        policy.deny_count++;
    return egress_compile(&policy, &rules, &err);
}

static struct domain domain_of(const char *text)
{
    struct domain name;
    cr_assert(domain_parse(text, strlen(text), &name), "%s", text);
    return name;
}

Test(egress, lists_come_down_to_a_mode_and_spans)
{
    static const struct {
        struct lists lists;
        enum egress_mode mode;
        bool resolves_any_name;
        const char *spans;
    } cases[] = {
        { { { 0 }, { 0 } }, EGRESS_OPEN, true, "0-ffffffff " },
        { { { "1.0.0.1" }, { 0 } }, EGRESS_OPEN, true, "0-ffffffff " },
        { { { 0 }, { "::/0" } }, EGRESS_OPEN, true, "0-ffffffff " },
        { { { ALL }, { ALL } }, EGRESS_OPEN, true, "0-ffffffff " },
        { { { 0 }, { ALL } }, EGRESS_OFF, false, "" },
        { { { 0 }, { "128.0.0.0/1", "0.0.0.0/1" } }, EGRESS_OFF, false, "" },
        { { { "1.0.0.1", "a.test" }, { 0 }, .off = true }, EGRESS_OFF, false, "" },
        { { { 0 }, { "1.0.0.0/24" } }, EGRESS_BY_ADDRESS, true, "0-ffffff 1000100-ffffffff " },
        { { { 0 }, { "0.0.0.0", "255.255.255.255" } }, EGRESS_BY_ADDRESS, true, "1-fffffffe " },
        { { { "1.0.0.7" }, { "1.0.0.0/8", "1.0.0.0/24" } },
          EGRESS_BY_ADDRESS,
          true,
          "0-ffffff 1000007-1000007 2000000-ffffffff " },
        { { { "1.0.1.0/24", "1.0.0.0/24", "1.0.0.9" }, { ALL } },
          EGRESS_BY_ADDRESS,
          false,
          "1000000-10001ff " },
        { { { "a.test" }, { ALL } }, EGRESS_BY_NAME, false, "" },
        { { { "*.a.test", "1.0.0.1" }, { ALL } }, EGRESS_BY_NAME, false, "1000001-1000001 " },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_eq(compile(&cases[i].lists), 0, "case %zu: %s", i, err.message);
        cr_expect_eq(rules.mode, cases[i].mode, "case %zu", i);
        cr_expect_eq(rules.resolves_any_name, cases[i].resolves_any_name, "case %zu", i);

        struct address_span spans[EGRESS_SPANS_MAX];
        auto_buffer struct buffer text = { 0 };
        for (size_t k = 0, count = egress_permitted_spans(&rules, spans); k < count; k++)
            buffer_printf(&text, "%x-%x ", spans[k].first, spans[k].last);
        cr_expect_str_eq(buffer_text(&text), cases[i].spans, "case %zu: %s", i, buffer_text(&text));
    }
}

Test(egress, a_bad_entry_is_named)
{
    static const struct {
        struct lists lists;
        const char *message;
    } cases[] = {
        { { { "a.test" }, { 0 } }, "domains in allowOut need 0.0.0.0/0 in denyOut" },
        { { { "a.test" }, { "0.0.0.0/1" } }, "domains in allowOut need" },
        { { { 0 }, { "a.test" } }, "denyOut: 'a.test' is a domain" },
        { { { 0 }, { "::/129" } }, "denyOut: '::/129' is not" },
        { { { 0 }, { "::/0 \n" } }, "denyOut: '::/0 \n' is not" },
        { { { "2001:db8::1" }, { ALL } }, "allowOut: '2001:db8::1' is IPv6" },
        { { { "1.0.0.1/8" }, { ALL } }, "allowOut: '1.0.0.1/8' has bits set" },
        { { { "1.0.0.256" }, { ALL } }, "allowOut: '1.0.0.256' is not" },
        { { { "" }, { ALL } }, "allowOut: '' is not" },
        { { { "*" }, { ALL } }, "allowOut: '*' is not" },
        { { { "a.*.test" }, { ALL } }, "allowOut: 'a.*.test' is not" },
        { { { "*a.test" }, { ALL } }, "allowOut: '*a.test' is not" },
        { { { "a.test:443" }, { ALL } }, "allowOut: 'a.test:443' is not" },
        { { { "https://a.test" }, { ALL } }, "allowOut: 'https://a.test' is not" },
        { { { "a.test b.test" }, { ALL } }, "allowOut: 'a.test b.test' is not" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_eq(compile(&cases[i].lists), -1, "case %zu", i);
        cr_expect_eq(err.code, ERR_INVALID);
        cr_expect(text_after(err.message, cases[i].message), "%s", err.message);
    }
}

Test(egress, names_match_by_whole_labels_in_any_case)
{
    static const struct lists lists = { { "One.test.", "*.many.test" }, { ALL } };
    static const struct {
        const char *name;
        bool permitted;
    } cases[] = {
        { "one.test", true },       { "ONE.Test.", true },     { "a.many.test", true },
        { "a.b.many.test", true },  { "a.one.test", false },   { "done.test", false },
        { "many.test", false },     { "toomany.test", false }, { "one.test.evil", false },
        { "a.many.test.x", false }, { "test", false },
    };
    cr_assert_eq(compile(&lists), 0, "%s", err.message);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct domain name = domain_of(cases[i].name);
        cr_expect_eq(egress_permits_name(&rules, &name), cases[i].permitted, "%s", name.text);
        cr_expect_eq(egress_resolves_name(&rules, &name), cases[i].permitted, "%s", name.text);
    }
}

Test(egress, only_host_names_are_names)
{
    static const char *const bad[] = { "",        ".",    ".a",  "a..b",  "a..",
                                       "1.2.3.4", "0x7f", "a b", "a\\.b", "caf\xc3\xa9.test",
                                       "a/b",     "a@b",  "a\n" };
    struct domain name;
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_expect_not(domain_parse(bad[i], strlen(bad[i]), &name), "%s", bad[i]);
    cr_expect_not(domain_parse("a\0.test", 7, &name));

    char longest[DOMAIN_SIZE];
    memset(longest, 'a', sizeof longest);
    cr_expect(domain_parse(longest, 63, &name));
    cr_expect_not(domain_parse(longest, 64, &name));
    longest[60] = longest[120] = longest[180] = longest[240] = '.';
    cr_expect(domain_parse(longest, 253, &name));
    cr_expect_not(domain_parse(longest, 254, &name));
}

Test(denial, repeats_and_floods_are_left_out_until_the_period_ends)
{
    struct denial_filter filter = { 0 };
    for (int i = 0; i < DENIALS_PER_PERIOD; i++) {
        auto_free char *message = xasprintf("denial %d", i);
        cr_expect_eq(denial_judge(&filter, message, 1000), DENIAL_REPORT);
        cr_expect_eq(denial_judge(&filter, message, 2000), DENIAL_SKIP);
    }
    cr_expect_eq(denial_judge(&filter, "one more", 3000), DENIAL_OVERFLOW);
    cr_expect_eq(denial_judge(&filter, "another", 4000), DENIAL_SKIP);
    cr_expect_eq(denial_judge(&filter, "denial 0", 1000 + DENIAL_PERIOD_MINUTES * 60000),
                 DENIAL_REPORT);
}
