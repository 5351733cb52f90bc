/* Command lines, a word to a line. No secret is among the settings, since those name files. */
#include "base/settings.h"
#include "fuzz.h"

#define MAX_WORDS 16

struct values {
    const char *name;
    int64_t count, timeout_ms;
    bool force;
    struct setting_list tags;
};

#define AT(member) offsetof(struct values, member)

static const struct setting settings[] = {
    { "name", SETTING_TEXT, AT(name), NULL, "", .letter = 'n', .flag_only = true },
    { "count", SETTING_INT, AT(count), "1", "", .min = 1, .max = 9, .flag_only = true },
    { "timeout", SETTING_DURATION, AT(timeout_ms), "1m", "", .flag_only = true },
    { "force", SETTING_SWITCH, AT(force), NULL, "", .letter = 'f', .flag_only = true },
    { "tag", SETTING_LIST, AT(tags), NULL, "", .letter = 't', .flag_only = true },
    { 0 },
};

void fuzz(struct bytes input, struct arena *arena)
{
    char *words[MAX_WORDS + 1] = { "fuzz" };
    int count = 1;
    while (input.len > 0 && count < MAX_WORDS)
        words[count++] = take_line(&input, arena);

    const struct usage usage = { "fuzz", "WORD...", "", settings, .flags_end_after = 2 };
    struct values values = { 0 };
    struct setting_list operands = { 0 };
    struct error err = { 0 };
    int result = settings_parse(&usage, count, words, arena, &values, &operands, &err);
    if (!succeeds(result, &err) || result == SETTINGS_PRINTED)
        return;
    assert(values.count >= 1 && values.count <= 9 && values.timeout_ms >= 0);
    assert(operands.count < (size_t)count);
}
