#include "verb.h"

#include "base/text.h"
#include "client/client.h"
#include "output.h"

/* The verb's own options follow these in memory. */
struct common_options {
    struct client_settings client;
    bool json;
    max_align_t own[];
};

static const struct setting common_settings[] = {
    { "json", SETTING_SWITCH, offsetof(struct common_options, json), .flag_only = true,
      .help = "Print JSON" },
    { "url", SETTING_TEXT, offsetof(struct common_options, client.url), .value_name = "URL",
      .help = "The API's address (default: the login's, or a local cluster's)" },
    { "api-key", SETTING_SECRET, offsetof(struct common_options, client.api_key),
      .help = "The API key (default: the login's, or a local cluster's)" },
    { "ca-file", SETTING_PEM_FILE, offsetof(struct common_options, client.ca_file),
      .value_name = "FILE", .help = "Trust this CA for an https:// URL" },
};

static int match_name(const char *name, char *const *words)
{
    const char *rest = name ? text_after(name, words[0]) : NULL;
    if (rest && !*rest)
        return 1;
    return rest && *rest == ' ' && text_equal(rest + 1, words[1]) ? 2 : 0;
}

int verb_match(const struct verb *verb, char *const *words)
{
    return MAX(match_name(verb->name, words), match_name(verb->alias, words));
}

const struct setting *verb_settings(const struct verb *verb, struct arena *arena)
{
    size_t count = 0;
    while (verb->settings && verb->settings[count].name)
        count++;

    struct setting *table =
        ARENA_NEW(arena, struct setting, count + ARRAY_LEN(common_settings) + 1);
    for (size_t i = 0; i < count; i++) {
        table[i] = verb->settings[i];
        table[i].offset += offsetof(struct common_options, own);
    }
    if (!verb->local)
        memcpy(table + count, common_settings, sizeof common_settings);
    return table;
}

static int check_operands(const struct verb *verb, const struct setting_list *operands,
                          struct error *err)
{
    if (operands->count < verb->min_operands)
        return error_set(err, ERR_INVALID, "usage: paddock %s [flags] %s", verb->name,
                         verb->operands);
    if (operands->count > verb->max_operands)
        return error_set(err, ERR_INVALID, "unexpected argument '%s'; see 'paddock %s --help'",
                         operands->items[verb->max_operands], verb->name);
    /* As from `paddock kill "$id"` with no id set. Only a command's arguments may be empty. */
    for (size_t i = 0; i < MIN(operands->count, verb->flags_end_after ?: SIZE_MAX); i++) {
        if (!*operands->items[i])
            return error_set(err, ERR_INVALID, "an argument is empty; usage: paddock %s [flags] %s",
                             verb->name, verb->operands);
    }
    return 0;
}

static int parse_and_run(const struct verb *verb, int argc, char **argv, struct call *call,
                         struct error *err)
{
    const struct usage usage = {
        .command = arena_printf(call->arena, "paddock %s", verb->name),
        .operands = verb->operands,
        .summary = verb->summary,
        .settings = verb_settings(verb, call->arena),
        .flags_end_after = verb->flags_end_after,
    };
    struct common_options *common = arena_alloc(call->arena, sizeof *common + verb->options_size);
    struct setting_list operands = { 0 };

    int parsed = settings_parse(&usage, argc, argv, call->arena, common, &operands, err);
    if (parsed == SETTINGS_PRINTED)
        return 0;
    if (parsed < 0 || check_operands(verb, &operands, err) < 0)
        return -1;

    common->client.needs_no_key = verb->needs_no_key;
    bool is_offline = verb->local || (verb->is_offline && verb->is_offline(common->own));
    if (!is_offline && client_open(call->arena, &common->client, &call->client, err) < 0)
        return -1;

    call->options = common->own;
    call->operands = operands.items;
    call->operand_count = operands.count;
    call->json = common->json;
    return verb->run(call, err);
}

int verb_main(const struct verb *verb, const char *program, int argc, char **argv)
{
    auto_arena struct arena arena = { 0 };
    struct call call = { .arena = &arena, .program = program };
    struct error err = { 0 };

    int result = parse_and_run(verb, argc, argv, &call, &err);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_system(&err, "write the output");
    if (result == 0)
        return call.exit_status;

    output_notice("%s", err.message);
    if (call.exit_status)
        return call.exit_status;
    return err.code == ERR_INVALID ? 2 : 1;
}
