#include "service/language.h"

#include <strings.h>

#include "base/text.h"
#include "core/json.h"

#define TABLE_VARIABLE "PADDOCK_LANGUAGES"
#define TABLE_FORMAT 1

const struct action language_list_action = {
    "language.list",
    "List the languages that code can be executed in.",
    SCOPE_SANDBOX_READ,
};

/* A tenant's own template of that name, made from the built-in one, has inherited the table. */
static const char *find_table(struct call *call, const struct template_record *source,
                              struct error *err)
{
    Stored__Config config;
    if (template_config(call, source, &config, err) < 0)
        return NULL;
    for (size_t i = config.n_env; i-- > 0;) {
        const char *table = text_after(config.env[i], TABLE_VARIABLE "=");
        if (table)
            return table;
    }
    error_format(err, ERR_CONFLICT,
                 "your template '" CODE_TEMPLATE
                 "' hides the built-in one, and was not made from it");
    return NULL;
}

static bool parse_language(json_t *row, struct arena *arena, struct language *out)
{
    json_t *aliases;
    if (json_unpack(row, "{ss ss ss so ss ss s?s ss s?s}", "id", &out->id, "name", &out->name,
                    "version", &out->version, "aliases", &aliases, "file", &out->file, "example",
                    &out->example, "compile", &out->compile, "run", &out->run, "out_of_memory",
                    &out->out_of_memory) < 0)
        return false;

    out->aliases.items = ARENA_NEW(arena, const char *, json_array_size(aliases));
    for (size_t i = 0; i < json_array_size(aliases); i++) {
        const char *alias = json_string_value(json_array_get(aliases, i));
        if (!alias)
            return false;
        out->aliases.items[out->aliases.count++] = alias;
    }
    return strchr(out->file, '.');
}

static int parse_table(const char *text, struct arena *arena, struct language_table *out,
                       struct error *err)
{
    json_t *table = json_parse(arena, (struct bytes){ text, strlen(text) }, err), *rows = NULL;
    if (json_integer_value(json_object_get(table, "format")) > TABLE_FORMAT)
        return error_set(err, ERR_CONFLICT,
                         "template '" CODE_TEMPLATE "' is newer than this API: upgrade the API");

    bool is_sound = json_unpack(table, "{ss so}", "user", &out->user, "languages", &rows) == 0;
    out->count = json_array_size(rows);
    out->items = ARENA_NEW(arena, struct language, out->count);
    for (size_t i = 0; is_sound && i < out->count; i++)
        is_sound = parse_language(json_array_get(rows, i), arena, &out->items[i]);
    if (!is_sound)
        return error_set(err, ERR_CONFLICT,
                         TABLE_VARIABLE " of template '" CODE_TEMPLATE "' is malformed");
    return 0;
}

int language_list(struct call *call, struct language_table *out, struct error *err)
{
    if (template_find(call, CODE_TEMPLATE, &out->source, err) < 0)
        return -1;
    const char *text = find_table(call, &out->source, err);
    return text ? parse_table(text, call->arena, out, err) : -1;
}

static bool is_called(const struct language *language, const char *name)
{
    for (size_t i = 0; i < language->aliases.count; i++) {
        if (strcasecmp(name, language->aliases.items[i]) == 0)
            return true;
    }
    return strcasecmp(name, language->id) == 0;
}

const struct language *language_find(const struct language_table *table, const char *name,
                                     struct error *err)
{
    auto_free char *copy = xstrdup(name);
    const char *trimmed = text_trim(copy);
    auto_buffer struct buffer known = { 0 };
    for (size_t i = 0; i < table->count; i++) {
        if (is_called(&table->items[i], trimmed))
            return &table->items[i];
        buffer_printf(&known, "%s%s", i ? ", " : "", table->items[i].id);
    }
    error_format(err, ERR_INVALID, "there is no language '%s'; the languages are: %s", name,
                 buffer_text(&known));
    return NULL;
}
