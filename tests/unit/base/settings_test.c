#include <criterion/criterion.h>

#include "base/settings.h"

struct values {
    const char *name;
    int64_t port, wait_ms;
    bool json;
    struct setting_list tags;
};

#define AT(member) offsetof(struct values, member)

static const struct setting table[] = {
    { "test-name", SETTING_TEXT, AT(name), NULL, "", .required = true },
    { "test-port", SETTING_INT, AT(port), "70", "", .min = 1, .max = 99, .letter = 'p' },
    { "test-wait", SETTING_DURATION, AT(wait_ms), "1m", "" },
    { "test-json", SETTING_SWITCH, AT(json), NULL, "" },
    { "test-tag", SETTING_LIST, AT(tags), NULL, "" },
    { 0 },
};
static const struct usage usage = { "try", "ID COMMAND...", "", table, .flags_end_after = 2 };

static struct arena arena;
static struct values values;
static struct setting_list operands;
static struct error err;

#define PARSE(...)                                                                                 \
    settings_parse(&usage, ARRAY_LEN(((char *[]){ "try", __VA_ARGS__ })),                          \
                   (char *[]){ "try", __VA_ARGS__ }, &arena, &values, &operands, &err)

TestSuite(settings, .timeout = 10);

Test(settings, a_flag_beats_a_variable_which_beats_the_default)
{
    setenv("PADDOCK_TEST_NAME", "variable", 1);
    setenv("PADDOCK_TEST_PORT", "80", 1);
    setenv("PADDOCK_TEST_TAG", "a, b", 1);
    cr_assert_eq(PARSE("--test-name=flag"), 0, "%s", err.message);
    cr_expect_str_eq(values.name, "flag");
    cr_expect_eq(values.port, 80);
    cr_expect_eq(values.wait_ms, 60000);
    cr_assert_eq(values.tags.count, 2);
    cr_expect_str_eq(values.tags.items[1], "b");
}

Test(settings, a_commands_own_flags_are_left_alone)
{
    cr_assert_eq(PARSE("--test-name", "n", "id", "-p", "9", "ls", "--test-json"), 0);
    cr_expect_eq(values.port, 9);
    cr_expect_not(values.json);
    cr_assert_eq(operands.count, 3);
    cr_expect_str_eq(operands.items[2], "--test-json");
}

Test(settings, mistakes_are_named)
{
    cr_expect_eq(PARSE("--test-json"), -1);
    cr_expect_str_eq(err.message, "--test-name or PADDOCK_TEST_NAME is required");
    cr_expect_eq(PARSE("--test-port", "100"), -1);
    cr_expect_str_eq(err.message, "--test-port: 100 is not between 1 and 99");
    cr_expect_eq(PARSE("--test-name"), -1);
    cr_expect_str_eq(err.message, "--test-name needs a value");
    cr_expect_eq(PARSE("--test"), -1);
    cr_expect_str_eq(err.message, "unknown flag --test; see 'try --help'");
}
