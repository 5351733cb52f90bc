#include <criterion/criterion.h>

#include "base/settings.h"

struct values {
    const char *name, *command, *secret;
    int64_t port, wait_ms, memory_mib, percent, linger_s;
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
    { "test-memory", SETTING_MIB, AT(memory_mib), NULL, "", .min = 128, .max = 1 << 20 },
    { "test-share", SETTING_PERCENT, AT(percent), NULL, "" },
    { "test-linger", SETTING_SECONDS, AT(linger_s), NULL, "" },
    { "test-secret", SETTING_SECRET, AT(secret), NULL, "" },
    { "test-command", SETTING_TEXT, AT(command), NULL, "", .flag_only = true },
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

Test(settings, variables_may_keep_the_quotes_and_line_ends_of_an_env_file)
{
    setenv("HOME", "/home/ana", 1);
    setenv("PADDOCK_TEST_NAME", "\"~/two words\"\r", 1);
    setenv("PADDOCK_TEST_PORT", "\"\"\r", 1);
    setenv("PADDOCK_TEST_WAIT", "'30m' ", 1);
    setenv("PADDOCK_TEST_JSON", "True\r", 1);
    setenv("PADDOCK_TEST_TAG", "\"a\", 'b',\r", 1);
    setenv("PADDOCK_TEST_SECRET", "'key'\n", 1);
    cr_assert_eq(PARSE("id"), 0, "%s", err.message);
    cr_expect_str_eq(values.name, "/home/ana/two words");
    cr_expect_eq(values.port, 70);
    cr_expect_eq(values.wait_ms, 1800000);
    cr_expect(values.json);
    cr_expect_str_eq(values.secret, "key");
    cr_assert_eq(values.tags.count, 2);
    cr_expect_str_eq(values.tags.items[0], "a");
    cr_expect_str_eq(values.tags.items[1], "b");
}

Test(settings, numbers_may_carry_their_units)
{
    int result = PARSE("--test-name=n", "--test-memory=8Gi", "--test-share=400 %",
                       "--test-linger=2m", "--test-tag=a,b");
    cr_assert_eq(result, 0, "%s", err.message);
    cr_expect_eq(values.memory_mib, 8192);
    cr_expect_eq(values.percent, 400);
    cr_expect_eq(values.linger_s, 120);
    cr_expect_eq(values.tags.count, 2);
}

Test(settings, a_command_is_taken_exactly)
{
    cr_assert_eq(PARSE("--test-name=n", "--test-command", " \"my program\"\n"), 0);
    cr_expect_str_eq(values.command, " \"my program\"\n");
}

Test(settings, mistakes_are_named)
{
    cr_expect_eq(PARSE("--test-json"), -1);
    cr_expect_str_eq(err.message, "--test-name or PADDOCK_TEST_NAME is required");
    cr_expect_eq(PARSE("--test-port", "100"), -1);
    cr_expect_str_eq(err.message, "--test-port: 100 is not between 1 and 99");
    cr_expect_eq(PARSE("--test-memory", "8"), -1);
    cr_expect_str_eq(err.message, "--test-memory: 8 is not between 128 and 1048576 MiB");
    cr_expect_eq(PARSE("--test-wait", "9999999d"), -1);
    cr_expect_str_eq(err.message, "--test-wait: 9999999d is more than 2000 years");
    cr_expect_eq(PARSE("--test-json\r"), -1);
    cr_expect_str_eq(err.message, "--test-json ends in a carriage return: use LF in scripts");
    cr_expect_eq(PARSE("--test-name"), -1);
    cr_expect_str_eq(err.message, "--test-name needs a value");
    cr_expect_eq(PARSE("--test"), -1);
    cr_expect_str_eq(err.message, "unknown flag --test; see 'try --help'");
}
