#include "base/settings.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/written.h"

/* So that now, less or plus any setting, is a time that Postgres and RFC 3339 can hold. */
#define MAX_YEARS 2000
#define YEAR_MS (INT64_C(365) * 86400000)

struct parser {
    const struct usage *usage;
    struct arena *arena;
    void *values;
    bool *given; /* by table position */
};

struct variable_name {
    char text[64];
};

static struct variable_name variable_of(const struct setting *setting)
{
    struct variable_name name;
    snprintf(name.text, sizeof name.text, "PADDOCK_%s", setting->name);
    for (char *at = name.text; *at; at++)
        *at = *at == '-' ? '_' : (char)toupper((unsigned char)*at);
    return name;
}

static void list_add(struct arena *arena, struct setting_list *list, const char *item)
{
    const char **items = ARENA_NEW(arena, const char *, list->count + 2);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count++] = item;
    list->items = items;
}

/* No shell expands the ~ in --dir=~/x or in @~/key, and nothing does in an env file. */
static const char *from_home(struct arena *arena, const char *text)
{
    const char *home = getenv("HOME");
    return text_after(text, "~/") && !text_is_empty(home)
               ? arena_printf(arena, "%s%s", home, text + 1)
               : text;
}

static int read_secret(struct arena *arena, const char *text, const char **out, struct error *err)
{
    auto_buffer struct buffer file = { 0 };
    if (text[0] != '@') {
        *out = text_trim(arena_strdup(arena, text));
        return 0;
    }
    if (written_file_read(from_home(arena, text + 1), 64 * KIB, &file, err) < 0)
        return -1;
    *out = written_value(arena_strdup(arena, buffer_text(&file)));
    return 0;
}

static int check_pem(const char *path, struct error *err)
{
    auto_buffer struct buffer pem = { 0 };
    return *path ? written_pem_read(path, &pem, err) : 0;
}

static int read_number(enum setting_type type, char *text, int64_t *out, struct error *err)
{
    if (type == SETTING_MIB)
        return written_size(text, MIB, out, err);
    if (type == SETTING_SECONDS) {
        if (duration_parse(text, out, err) < 0)
            return -1;
        *out = *out / 1000 + (*out % 1000 > 0);
        return 0;
    }
    if (type == SETTING_PERCENT && text_ends_with(text, "%"))
        text[strlen(text) - 1] = '\0';
    if (!text_to_int(text_trim(text), out))
        return error_set(err, ERR_INVALID, "'%s' is not a whole number", text);
    return 0;
}

static int assign_number(const struct setting *setting, char *text, int64_t *slot,
                         struct error *err)
{
    const char *unit = setting->type == SETTING_MIB       ? " MiB"
                       : setting->type == SETTING_SECONDS ? " s"
                                                          : "";
    if (read_number(setting->type, text, slot, err) < 0)
        return -1;
    if (setting->max && (*slot < setting->min || *slot > setting->max))
        return error_set(err, ERR_INVALID, "%s is not between %" PRId64 " and %" PRId64 "%s", text,
                         setting->min, setting->max, unit);
    return 0;
}

static int assign_duration(const char *text, int64_t *slot, struct error *err)
{
    if (duration_parse(text, slot, err) < 0)
        return -1;
    if (*slot > MAX_YEARS * YEAR_MS)
        return error_set(err, ERR_INVALID, "%s is more than %d years", text, MAX_YEARS);
    return 0;
}

static void add_items(struct arena *arena, struct setting_list *list, char *joined)
{
    for (char *item; (item = strsep(&joined, ","));) {
        if (*(item = written_value(item)))
            list_add(arena, list, from_home(arena, item));
    }
}

static int assign(struct parser *parser, const struct setting *setting, const char *exact,
                  struct error *err)
{
    struct arena *arena = parser->arena;
    void *slot = (char *)parser->values + setting->offset;
    const char **text = slot;
    char *value = written_value(arena_strdup(arena, exact));

    parser->given[setting - parser->usage->settings] = true;
    switch (setting->type) {
    case SETTING_TEXT:
        *text = setting->flag_only ? exact : from_home(arena, value);
        return 0;
    case SETTING_SECRET:
        if (read_secret(arena, setting->flag_only ? exact : value, text, err) < 0)
            return -1;
        return setting->required && !**text ? error_set(err, ERR_INVALID, "it is empty") : 0;
    case SETTING_PEM_FILE:
        return check_pem(*text = from_home(arena, value), err);
    case SETTING_INT:
    case SETTING_PERCENT:
    case SETTING_MIB:
    case SETTING_SECONDS:
        return assign_number(setting, value, slot, err);
    case SETTING_DURATION:
        return assign_duration(value, slot, err);
    case SETTING_SWITCH:
        if (!text_to_bool(value, slot))
            return error_set(err, ERR_INVALID, "'%s' is neither true nor false", value);
        return 0;
    case SETTING_LIST:
        if (setting->flag_only)
            list_add(arena, slot, exact);
        else
            add_items(arena, slot, value);
        return 0;
    }
    abort();
}

const struct setting *settings_find_flag(const struct setting *table, const char *word, size_t len)
{
    for (const struct setting *setting = table; setting && setting->name; setting++) {
        bool is_long = word[1] == '-' && strlen(setting->name) == len - 2 &&
                       strncmp(setting->name, word + 2, len - 2) == 0;
        if (is_long || (len == 2 && word[1] == setting->letter))
            return setting;
    }
    return NULL;
}

/* Returns how many words the flag took. `next` is NULL after the last word. */
static int parse_flag(struct parser *parser, const char *word, const char *next, struct error *err)
{
    size_t len = strcspn(word, "=");
    const struct setting *setting = settings_find_flag(parser->usage->settings, word, len);
    if (!setting && word[len - 1] == '\r')
        return error_set(err, ERR_INVALID, "%.*s ends in a carriage return: use LF in scripts",
                         (int)len - 1, word);
    if (!setting)
        return error_set(err, ERR_INVALID, "unknown flag %.*s; see '%s --help'", (int)len, word,
                         parser->usage->command);

    bool takes_next = !word[len] && setting->type != SETTING_SWITCH;
    const char *value = takes_next ? next : word[len] ? word + len + 1 : "true";
    if (!value)
        return error_set(err, ERR_INVALID, "--%s needs a value", setting->name);
    if (assign(parser, setting, value, err) < 0)
        return error_wrap(err, "--%s", setting->name);
    return takes_next ? 2 : 1;
}

static int fill_rest(struct parser *parser, struct error *err)
{
    const struct setting *table = parser->usage->settings;
    for (const struct setting *setting = table; setting && setting->name; setting++) {
        if (parser->given[setting - table])
            continue;
        struct variable_name variable = variable_of(setting);
        const char *text = setting->flag_only ? NULL : getenv(variable.text);
        if (!text || !*written_value(arena_strdup(parser->arena, text)))
            text = setting->fallback;
        if (text && assign(parser, setting, text, err) < 0)
            return error_wrap(err, "%s", variable.text);
        if (!text && setting->required)
            return error_set(err, ERR_INVALID, "--%s%s%s is required", setting->name,
                             setting->flag_only ? "" : " or ",
                             setting->flag_only ? "" : variable.text);
    }
    return 0;
}

static void print_setting(const struct setting *setting, FILE *out)
{
    static const char *const value_names[] = {
        [SETTING_TEXT] = "TEXT",    [SETTING_SECRET] = "TEXT|@FILE", [SETTING_PEM_FILE] = "FILE",
        [SETTING_INT] = "N",        [SETTING_PERCENT] = "PERCENT",   [SETTING_MIB] = "MIB",
        [SETTING_SECONDS] = "TIME", [SETTING_DURATION] = "TIME",     [SETTING_SWITCH] = NULL,
        [SETTING_LIST] = "TEXT",
    };
    const char *value = setting->value_name ? setting->value_name : value_names[setting->type];

    fputs("  ", out);
    if (setting->letter)
        fprintf(out, "-%c, ", setting->letter);
    fprintf(out, "--%s%s%s", setting->name, value ? " " : "", value ? value : "");
    if (!setting->flag_only)
        fprintf(out, "  [%s]", variable_of(setting).text);
    fprintf(out, "\n      %s", setting->help);
    if (setting->fallback)
        fprintf(out, " (default: %s)", setting->fallback);
    fputs(setting->required ? " (required)\n" : "\n", out);
}

static void print_help(const struct usage *usage, FILE *out)
{
    fprintf(out, "Usage: %s [flags]%s%s\n\n%s\n\nFlags:\n", usage->command,
            usage->operands ? " " : "", usage->operands ? usage->operands : "", usage->summary);
    for (const struct setting *setting = usage->settings; setting && setting->name; setting++)
        print_setting(setting, out);
    fputs("  -h, --help\n      Print this text\n  --version\n      Print the version\n", out);
}

static bool answer_builtin(const struct usage *usage, const char *word)
{
    if (text_equal(word, "--help") || text_equal(word, "-h"))
        print_help(usage, stdout);
    else if (text_equal(word, "--version"))
        printf("%.*s %s\n", (int)strcspn(usage->command, " "), usage->command, PADDOCK_VERSION);
    else
        return false;
    return true;
}

int settings_parse(const struct usage *usage, int argc, char **argv, struct arena *arena,
                   void *values, struct setting_list *operands, struct error *err)
{
    size_t count = 0;
    while (usage->settings && usage->settings[count].name)
        count++;
    struct parser parser = { usage, arena, values, ARENA_NEW(arena, bool, count) };
    struct setting_list words = { ARENA_NEW(arena, const char *, argc + 1), 0 };

    bool flags_ended = false;
    for (int i = 1, step; i < argc; i += step) {
        const char *word = argv[i];
        step = 1;
        if (flags_ended || word[0] != '-' || !word[1]) {
            words.items[words.count++] = word;
            flags_ended |= words.count == usage->flags_end_after;
        } else if (text_equal(word, "--")) {
            flags_ended = true;
        } else if (answer_builtin(usage, word)) {
            return SETTINGS_PRINTED;
        } else if ((step = parse_flag(&parser, word, i + 1 < argc ? argv[i + 1] : NULL, err)) < 0) {
            return -1;
        }
    }
    if (words.count > 0 && !usage->operands)
        return error_set(err, ERR_INVALID, "unexpected argument '%s'; see '%s --help'",
                         words.items[0], usage->command);
    if (operands)
        *operands = words;
    return fill_rest(&parser, err);
}
