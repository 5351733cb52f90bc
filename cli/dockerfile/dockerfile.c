/*
 * ARG is resolved here. ENV is left to the node, which alone knows the base's variables. So every
 * value in this file may still hold $NAME, and has \$ for a dollar sign.
 */
#include "dockerfile/dockerfile.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/text.h"
#include "base/variables.h"
#include "dockerfile/syntax.h"

#define NO_BREAK_SPACE "\u00a0" /* as text copied from a web page has */
#define PLATFORM "linux/amd64"
#define DIRECTIVES 3 /* syntax, escape and check */

/* A CMD, ENTRYPOINT or HEALTHCHECK. */
struct launcher {
    const char *text; /* for a shell; NULL if there is none */
    bool is_exec_form;
};

struct parser {
    struct arena *arena;
    struct scanner scanner;
    const char *name;
    struct instruction instruction;
    struct dockerfile *out;

    /* From names to values. */
    json_t *given, *unused;
    json_t *globals; /* the arguments above FROM */
    json_t *arguments, *env;

    bool has_user;
    const char *shell; /* NULL: the sandbox's own */
    struct launcher entrypoint, cmd, healthcheck;
};

static void parser_release(struct parser *parser)
{
    json_t *const owned[] = { parser->given, parser->unused, parser->globals, parser->arguments,
                              parser->env };
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        json_decref(owned[i]);
}

static const char *text_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index));
}

/* Takes the reference to `args`. */
static int add_step(struct parser *parser, const char *type, json_t *args)
{
    json_array_append_new(parser->out->steps, json_pack("{ss so si}", "type", type, "args", args,
                                                        "line", parser->instruction.line));
    return 0;
}

/* Comments are spared this, since Docker takes any bytes in them. */
static int check_utf8(const char *text, struct error *err)
{
    return utf8_is_valid(text, strlen(text)) ? 0 : error_set(err, ERR_INVALID, "it is not UTF-8");
}

static int refuse_flag(const char *flag, struct error *err)
{
    return error_set(err, ERR_INVALID, "%.*s is not supported", (int)strcspn(flag, "="), flag);
}

/* ---- Variables ---- */

static const char *expand_by(struct parser *parser, json_t *values, bool keeps_unknown,
                             const char *text, struct error *err)
{
    char **items = ARENA_NEW(parser->arena, char *, json_object_size(values) + 1);
    struct variables variables = { items, .keeps_unknown = keeps_unknown };
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value)
        items[variables.count++] =
            arena_printf(parser->arena, "%s=%s", name, json_string_value(value));

    auto_buffer struct buffer expanded = { 0 };
    if (variables_expand(&variables, text, &expanded, err) < 0)
        return NULL;
    return arena_strdup(parser->arena, buffer_text(&expanded));
}

static const char *expand(struct parser *parser, const char *text, struct error *err)
{
    return expand_by(parser, parser->arguments, true, text, err);
}

/* For what is needed on this machine, where the base's variables count as unset. */
static const char *resolve(struct parser *parser, const char *text, struct error *err)
{
    text = expand_by(parser, parser->env, true, text, err);
    text = text ? expand(parser, text, err) : NULL;
    return text ? expand_by(parser, NULL, false, text, err) : NULL;
}

static int take_given(struct parser *parser, const struct setting_list *arguments,
                      struct error *err)
{
    for (size_t i = 0; i < arguments->count; i++) {
        char *value = arena_strdup(parser->arena, arguments->items[i]);
        const char *name = strsep(&value, "=");
        auto_buffer struct buffer literal = { 0 };
        for (const char *at = value; at && *at; at++)
            buffer_printf(&literal, "%s%c", *at == '$' ? "\\" : "", *at);
        if (!value || json_object_set_new(parser->given, name, json_string(buffer_text(&literal))))
            return error_set(err, ERR_INVALID, "--build-arg takes NAME=VALUE in UTF-8");
        json_object_set_new(parser->unused, name, json_true());
    }
    return 0;
}

/* The arguments that Docker defines above every file. */
static json_t *platform_arguments(void)
{
    return json_pack("{ss ss ss ss ss ss}", "TARGETPLATFORM", PLATFORM, "TARGETOS", "linux",
                     "TARGETARCH", "amd64", "BUILDPLATFORM", PLATFORM, "BUILDOS", "linux",
                     "BUILDARCH", "amd64");
}

static int parse_arg(struct parser *parser, const char *text, struct error *err)
{
    auto_json json_t *words = syntax_words(text, false, err);
    for (size_t i = 0; i < json_array_size(words); i++) {
        char *fallback = arena_strdup(parser->arena, text_at(words, i));
        const char *name = strsep(&fallback, "=");
        const char *value = json_string_value(json_object_get(parser->given, name));
        if (!value && fallback && !(value = expand(parser, fallback, err)))
            return -1;
        value = value ? value : json_string_value(json_object_get(parser->globals, name));
        json_object_del(parser->unused, name);
        if (value && !json_object_get(parser->env, name))
            json_object_set_new(parser->arguments, name, json_string(value));
    }
    return words ? 0 : -1;
}

/* The older form is `ENV NAME value with blanks`. */
static json_t *env_assignments(const char *text, struct error *err)
{
    size_t name_len = strcspn(text, " \t=");
    if (text[name_len] == '=' || !text[name_len])
        return syntax_words(text, false, err);
    auto_json json_t *value = syntax_words(text + name_len, true, err);
    return value ? json_pack("[s%++]", text, name_len, "=", text_at(value, 0)) : NULL;
}

static int parse_env(struct parser *parser, const char *text, struct error *err)
{
    auto_json json_t *words = env_assignments(text, err);
    auto_json json_t *args = json_array();
    if (!words)
        return -1;
    for (size_t i = 0; i < json_array_size(words); i++) {
        char *written = arena_strdup(parser->arena, text_at(words, i));
        const char *name = strsep(&written, "=");
        if (!written)
            return error_set(err, ERR_INVALID, "'%s' is not NAME=value", name);
        const char *value = expand(parser, written, err);
        const char *resolved = value ? expand_by(parser, parser->env, true, value, err) : NULL;
        if (!resolved)
            return -1;
        json_array_append_new(args, json_string(name));
        json_array_append_new(args, json_string(value));
        json_object_set_new(parser->env, name, json_string(resolved));
    }
    for (size_t i = 0; i < json_array_size(args); i += 2)
        json_object_del(parser->arguments, text_at(args, i));
    return add_step(parser, "ENV", json_incref(args));
}

/* ---- Commands ---- */

static const char *join_quoted(struct parser *parser, const json_t *words)
{
    auto_buffer struct buffer joined = { 0 };
    for (size_t i = 0; i < json_array_size(words); i++) {
        buffer_puts(&joined, i ? " " : "");
        shell_quote(&joined, text_at(words, i));
    }
    return arena_strdup(parser->arena, buffer_text(&joined));
}

static const char *with_operand(struct parser *parser, const char *program, const char *operand)
{
    auto_json json_t *word = json_pack("[s]", operand);
    return arena_printf(parser->arena, "%s %s", program, join_quoted(parser, word));
}

static struct launcher launcher_of(struct parser *parser, const char *text)
{
    auto_json json_t *words = syntax_exec_form(text);
    if (words)
        return (struct launcher){ json_array_size(words) ? join_quoted(parser, words) : NULL,
                                  true };
    return (struct launcher){ parser->shell ? with_operand(parser, parser->shell, text) : text };
}

/* Unlike ENV, arguments are variables of each RUN alone. */
static void export_arguments(const struct parser *parser, struct buffer *script)
{
    const char *name;
    json_t *value;
    json_object_foreach (parser->arguments, name, value) {
        buffer_printf(script, "export %s=\"", name);
        for (const char *at = json_string_value(value); *at; at++) {
            bool is_special = *at == '"' || *at == '`' || (*at == '\\' && at[1] != '$');
            buffer_printf(script, "%s%c", is_special ? "\\" : "", *at);
        }
        buffer_puts(script, "\"; ");
    }
}

static int parse_run(struct parser *parser, const char *text, struct error *err)
{
    const char *flag = syntax_take_flag(parser->arena, &text);
    if (flag)
        return refuse_flag(flag, err);
    if (!(text = syntax_script(&parser->scanner, text, err)) || check_utf8(text, err) < 0)
        return -1;
    if (text_after(text, "#!"))
        return error_set(err, ERR_INVALID, "#! is not supported: write RUN PROGRAM <<EOF");
    const char *command = launcher_of(parser, text).text;
    if (text_is_empty(command))
        return error_set(err, ERR_INVALID, "it has no command");

    auto_buffer struct buffer script = { 0 };
    export_arguments(parser, &script);
    buffer_puts(&script, command);
    return add_step(parser, "RUN", json_pack("[ss]", script.data, parser->has_user ? "" : "root"));
}

static int parse_shell(struct parser *parser, const char *text, struct error *err)
{
    auto_json json_t *words = syntax_exec_form(text);
    if (json_array_size(words) == 0)
        return error_set(err, ERR_INVALID, "it takes a list, such as [\"/bin/sh\", \"-c\"]");
    parser->shell = join_quoted(parser, words);
    return 0;
}

static int parse_cmd(struct parser *parser, const char *text, UNUSED struct error *err)
{
    parser->cmd = launcher_of(parser, text);
    return 0;
}

static int parse_entrypoint(struct parser *parser, const char *text, UNUSED struct error *err)
{
    parser->entrypoint = launcher_of(parser, text);
    return 0;
}

/* Its flags say how often to look at a running container, which is not what it does here. */
static int parse_healthcheck(struct parser *parser, const char *text, struct error *err)
{
    while (syntax_take_flag(parser->arena, &text))
        continue;
    if (strcasecmp(text, "NONE") == 0)
        parser->healthcheck.text = NULL;
    else if (strncasecmp(text, "CMD", 3) == 0 && isblank((unsigned char)text[3]))
        parser->healthcheck = launcher_of(parser, text + 3 + strspn(text + 3, " \t"));
    else
        return error_set(err, ERR_INVALID, "it takes CMD and a command, or NONE");
    return 0;
}

static const char *start_command(struct parser *parser)
{
    struct launcher entrypoint = parser->entrypoint, cmd = parser->cmd;
    if (!entrypoint.text)
        return cmd.text;
    if (!entrypoint.is_exec_form || !cmd.text)
        return entrypoint.text;
    return arena_printf(parser->arena, "%s %s", entrypoint.text,
                        cmd.is_exec_form ? cmd.text : with_operand(parser, "/bin/sh -c", cmd.text));
}

/* ---- Files and users ---- */

static int take_copy_flags(struct parser *parser, const char **text, const char **owner,
                           const char **mode, struct error *err)
{
    for (const char *flag; (flag = syntax_take_flag(parser->arena, text));) {
        if (text_after(flag, "--chown="))
            *owner = expand(parser, strchr(flag, '=') + 1, err);
        else if (text_after(flag, "--chmod="))
            *mode = resolve(parser, strchr(flag, '=') + 1, err);
        else if (!text_equal(flag, "--link") && !text_after(flag, "--link=")) /* for its cache */
            return refuse_flag(flag, err);
        if (!*owner || !*mode)
            return -1;
    }
    return 0;
}

static int check_source(const struct parser *parser, const char *source, struct error *err)
{
    static const char *const archives[] = { ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz" };
    if (!text_equal(parser->instruction.keyword, "ADD"))
        return 0;
    bool is_plain = !strstr(source, "://") && !text_after(source, "git@");
    for (size_t i = 0; i < ARRAY_LEN(archives); i++)
        is_plain &= !text_ends_with(source, archives[i]);
    return is_plain ? 0
                    : error_set(err, ERR_INVALID, "it cannot fetch or unpack %s: use RUN", source);
}

static int parse_copy(struct parser *parser, const char *text, struct error *err)
{
    const char *owner = "0:0", *mode = "";
    if (take_copy_flags(parser, &text, &owner, &mode, err) < 0)
        return -1;
    if (text_after(text, "<<") || strstr(text, " <<"))
        return error_set(err, ERR_INVALID, "a here-document is supported only in RUN");
    auto_json json_t *words = syntax_exec_form(text);
    if (!words && !(words = syntax_words(text, false, err)))
        return -1;
    size_t count = json_array_size(words);
    if (count < 2)
        return error_set(err, ERR_INVALID, "it takes sources and a destination");
    const char *destination = expand(parser, text_at(words, count - 1), err);
    if (!destination)
        return -1;
    if (count > 2 && !text_ends_with(destination, "/") && !text_ends_with(destination, "."))
        return error_set(err, ERR_INVALID, "with several sources, the destination must end in /");

    for (size_t i = 0; i < count - 1; i++) {
        const char *source = resolve(parser, text_at(words, i), err);
        if (!source || check_source(parser, source, err) < 0)
            return -1;
        add_step(parser, "COPY", json_pack("[ssss]", source, destination, owner, mode));
    }
    return 0;
}

/* WORKDIR and USER. */
static int parse_setting(struct parser *parser, const char *text, struct error *err)
{
    const char *keyword = parser->instruction.keyword;
    auto_json json_t *word = syntax_words(text, true, err);
    const char *value = word ? expand(parser, text_at(word, 0), err) : NULL;
    parser->has_user |= text_equal(keyword, "USER");
    return value ? add_step(parser, keyword, json_pack("[s]", value)) : -1;
}

/* ---- The whole ---- */

static int parse_from(struct parser *parser, const char *text, struct error *err)
{
    if (parser->out->base)
        return error_set(err, ERR_INVALID, "builds in several stages are not supported");
    for (const char *flag; (flag = syntax_take_flag(parser->arena, &text));) {
        if (!text_after(flag, "--platform="))
            return refuse_flag(flag, err);
        const char *platform = resolve(parser, strchr(flag, '=') + 1, err);
        if (!platform)
            return -1;
        if (!text_equal(platform, PLATFORM))
            return error_set(err, ERR_INVALID, "the platform can only be " PLATFORM);
    }
    auto_json json_t *words = syntax_words(text, false, err);
    if (!words)
        return -1;
    size_t count = json_array_size(words);
    if (count != 1 && (count != 3 || strcasecmp(text_at(words, 1), "AS") != 0))
        return error_set(err, ERR_INVALID, "it takes one image or template");
    if (!(parser->out->base = resolve(parser, text_at(words, 0), err)))
        return -1;
    if (!*parser->out->base)
        return error_set(err, ERR_INVALID, "the image's name is empty: is an ARG unset?");
    if (text_equal(parser->out->base, "scratch"))
        return error_set(err, ERR_INVALID, "scratch is not supported: start from an image");
    parser->globals = parser->arguments;
    parser->arguments = json_object();
    return 0;
}

static int remark(struct parser *parser, UNUSED const char *text, UNUSED struct error *err)
{
    json_array_append_new(
        parser->out->remarks,
        json_repaired(arena_printf(parser->arena, "%s:%d: %s has no effect", parser->name,
                                   parser->instruction.line, parser->instruction.keyword)));
    return 0;
}

static const struct {
    const char *keyword;
    int (*parse)(struct parser *parser, const char *text, struct error *err);
    bool may_come_first;
} instructions[] = {
    { "FROM", parse_from, .may_come_first = true },
    { "ARG", parse_arg, .may_come_first = true },
    { "RUN", parse_run },
    { "COPY", parse_copy },
    { "ADD", parse_copy },
    { "ENV", parse_env },
    { "USER", parse_setting },
    { "WORKDIR", parse_setting },
    { "SHELL", parse_shell },
    { "CMD", parse_cmd },
    { "ENTRYPOINT", parse_entrypoint },
    { "HEALTHCHECK", parse_healthcheck },
    { "EXPOSE", remark },
    { "LABEL", remark },
    { "MAINTAINER", remark },
    { "STOPSIGNAL", remark },
    { "VOLUME", remark },
};

static int parse_instruction(struct parser *parser, struct error *err)
{
    const struct instruction *instruction = &parser->instruction;
    for (size_t i = 0; i < ARRAY_LEN(instructions); i++) {
        if (!text_equal(instructions[i].keyword, instruction->keyword))
            continue;
        if (!parser->out->base && !instructions[i].may_come_first)
            return error_set(err, ERR_INVALID, "FROM must come first");
        if (!*instruction->text)
            return error_set(err, ERR_INVALID, "it needs an argument");
        if (check_utf8(instruction->text, err) < 0)
            return -1;
        return instructions[i].parse(parser, instruction->text, err);
    }
    if (strstr(instruction->keyword, NO_BREAK_SPACE))
        return error_set(err, ERR_INVALID, "it has a no-break space in place of a space");
    return error_set(err, ERR_INVALID, "no such instruction is supported");
}

/* Directives, such as "# escape=`", are the comments of that shape at the very top. */
static int check_text(const char *name, const char *text, size_t len, struct error *err)
{
    if (strlen(text) != len)
        return error_set(err, ERR_INVALID, "%s is binary, not text", name);
    char key[16], value;
    for (int line = 1; line <= DIRECTIVES && text; line++) {
        if (sscanf(text, " # %15[a-zA-Z] = %c", key, &value) != 2)
            break;
        if (strcasecmp(key, "escape") == 0 && value != '\\')
            return error_set(err, ERR_INVALID, "%s:%d: only \\ can be the escape character", name,
                             line);
        text = strchr(text + 1, '\n');
    }
    return 0;
}

int dockerfile_parse(const char *name, struct bytes text, const struct setting_list *arguments,
                     struct arena *arena, struct dockerfile *out, struct error *err)
{
    char *copy = arena_memdup(arena, text.data, text.len);
    *out = (struct dockerfile){ .steps = json_array(), .remarks = json_array() };
    __attribute__((cleanup(parser_release))) struct parser parser = {
        .arena = arena,
        .scanner = { arena, copy },
        .name = name,
        .out = out,
        .given = json_object(),
        .unused = json_object(),
        .arguments = platform_arguments(),
        .env = json_object(),
    };
    if (check_text(name, copy, text.len, err) < 0 || take_given(&parser, arguments, err) < 0)
        return -1;

    while (syntax_next(&parser.scanner, &parser.instruction)) {
        if (parse_instruction(&parser, err) < 0)
            return error_wrap(err, "%s:%d: %.20s", name, parser.instruction.line,
                              parser.instruction.keyword);
    }
    if (!out->base)
        return error_set(err, ERR_INVALID, "%s has no FROM", name);
    const char *unused = json_object_iter_key(json_object_iter(parser.unused));
    if (unused)
        return error_set(err, ERR_INVALID, "%s has no ARG %s, which --build-arg sets", name,
                         unused);
    out->start = start_command(&parser);
    out->ready = parser.healthcheck.text;
    return 0;
}

void dockerfile_release(struct dockerfile *dockerfile)
{
    json_decref(dockerfile->steps);
    json_decref(dockerfile->remarks);
}
