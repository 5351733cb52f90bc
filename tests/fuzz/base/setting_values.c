/* A setting's value means the same in a variable as after its flag, and stays within its bounds. */
#include "base/settings.h"
#include "base/written.h"
#include "fuzz.h"

union value {
    int64_t number;
    bool is_on;
    const char *text;
    struct setting_list list;
};

static bool parse(enum setting_type type, char *flag, union value *out, struct arena *arena)
{
    const struct setting table[] = { { "fuzzed", type, .min = 1, .max = 9000 }, { 0 } };
    const struct usage usage = { "fuzz", .settings = table };
    struct error err = { 0 };
    memset(out, 0, sizeof *out);
    return succeeds(
        settings_parse(&usage, flag ? 2 : 1, (char *[]){ "fuzz", flag }, arena, out, NULL, &err),
        &err);
}

static void check_lists(struct setting_list one, struct setting_list other)
{
    assert(one.count == other.count);
    for (size_t i = 0; i < one.count; i++)
        assert(*one.items[i] && text_equal(one.items[i], other.items[i]));
}

void fuzz(struct bytes input, struct arena *arena)
{
    /* The other types name files. */
    static const enum setting_type types[] = { SETTING_TEXT,   SETTING_INT,     SETTING_PERCENT,
                                               SETTING_MIB,    SETTING_SECONDS, SETTING_DURATION,
                                               SETTING_SWITCH, SETTING_LIST };
    enum setting_type type = types[take_byte(&input) % ARRAY_LEN(types)];
    const char *text = take_text(&input, arena);
    if (!*written_value(arena_strdup(arena, text)))
        return; /* an empty variable counts as unset */

    union value flag, variable;
    bool is_valid = parse(type, arena_printf(arena, "--fuzzed=%s", text), &flag, arena);
    /* Unlike setenv, this keeps no copy for ever. */
    putenv(arena_printf(arena, "PADDOCK_FUZZED=%s", text));
    assert(parse(type, NULL, &variable, arena) == is_valid);
    unsetenv("PADDOCK_FUZZED");
    if (!is_valid)
        return;

    if (type == SETTING_TEXT)
        assert(text_equal(flag.text, variable.text));
    else if (type == SETTING_LIST)
        check_lists(flag.list, variable.list);
    else if (type == SETTING_SWITCH)
        assert(flag.is_on == variable.is_on);
    else if (type == SETTING_DURATION)
        assert(flag.number == variable.number && flag.number >= 0);
    else
        assert(flag.number == variable.number && flag.number >= 1 && flag.number <= 9000);
}
