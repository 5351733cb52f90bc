#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/text.h"
#include "client/command.h"
#include "output.h"
#include "verbs/common.h"

#define MAX_CODE_BYTES MIB
#define MAX_INPUT_BYTES (8 * MIB)

struct run_options {
    const char *language, *runtime;
    int64_t timeout_ms;
    bool no_stdin;
};

#define OPTION(member) offsetof(struct run_options, member), .flag_only = true

static const struct setting run_settings[] = {
    { "language", SETTING_TEXT, OPTION(language), .letter = 'l', .value_name = "NAME",
      .help = "The language (default: by the file's extension)" },
    { "timeout", SETTING_DURATION, OPTION(timeout_ms),
      .help = "Kill the program after this long, and exit with 124 (default: 10s; at most 5m)" },
    { "runtime", SETTING_TEXT, OPTION(runtime), .value_name = "NAME",
      .help = "microvm, gvisor or container (default: the node's)" },
    { "no-stdin", SETTING_SWITCH, OPTION(no_stdin), .letter = 'n', .help = "Leave stdin unread" },
    { 0 },
};

/* Sets the member to all that `fd` holds, which JSON can carry only if it is text. */
static int put_contents(json_t *body, const char *member, int fd, const char *what, size_t limit,
                        struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    for (ssize_t got; (got = read(fd, buffer_reserve(&text, 64 * KIB), 64 * KIB)) != 0;) {
        if (got < 0)
            return error_set(err, ERR_INVALID, "read %s: %s", what, strerror(errno));
        buffer_commit(&text, got);
        if (text.len > limit)
            return error_set(err, ERR_INVALID, "%s is larger than %zu MiB", what, limit / MIB);
    }
    if (!utf8_is_valid(buffer_text(&text), text.len))
        return error_set(err, ERR_INVALID, "%s is not UTF-8 text", what);
    json_object_set_new(body, member, json_stringn(buffer_text(&text), text.len));
    return 0;
}

static int put_program(json_t *body, const char *path, bool reads_stdin, struct error *err)
{
    if (text_equal(path, "-"))
        return put_contents(body, "code", STDIN_FILENO, "the program", MAX_CODE_BYTES, err);

    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERR_INVALID, "open %s: %s", path, strerror(errno));
    if (put_contents(body, "code", fd, path, MAX_CODE_BYTES, err) < 0)
        return -1;
    return reads_stdin ? put_contents(body, "stdin", STDIN_FILENO, "stdin", MAX_INPUT_BYTES, err)
                       : 0;
}

/* The extension of every language is also one of its aliases. */
static const char *language_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && dot[1] && !strchr(dot, '/') ? dot + 1 : NULL;
}

static void print_output(const json_t *result, const char *as_text, const char *as_base64,
                         FILE *stream)
{
    const json_t *text = json_object_get(result, as_text);
    const json_t *encoded = json_object_get(result, as_base64);
    auto_buffer struct buffer output = { 0 };
    if (encoded)
        base64_decode(&output, json_string_value(encoded), json_string_length(encoded));
    else
        buffer_append(&output, json_string_value(text), json_string_length(text));
    fwrite(buffer_text(&output), 1, output.len, stream);
    fflush(stream);
}

static int run_file(struct call *call, struct error *err)
{
    const struct run_options *options = call->options;
    const char *path = call->operands[0];
    const char *language = options->language ? options->language : language_of(path);
    if (!language)
        return error_set(err, ERR_INVALID, "'%s' has no extension: give --language", path);

    auto_json json_t *body = json_object();
    if (options->timeout_ms)
        json_put_seconds(body, "timeout", options->timeout_ms);
    if (json_put_text(body, "language", language, "the language", err) < 0 ||
        json_put_text(body, "runtime", options->runtime, "--runtime", err) < 0 ||
        put_program(body, path, !options->no_stdin && !isatty(STDIN_FILENO), err) < 0)
        return -1;

    auto_json json_t *result = NULL;
    if (rest_call(call->client, "POST", "/v1/execute", body, &result, err) < 0) {
        call->exit_status = EXIT_NOT_RUN;
        return -1;
    }
    const char *status = json_text_at(result, "status");
    int exit_code = (int)json_number_at(result, "exit_code");
    call->exit_status = text_equal(status, "timeout") ? EXIT_TIMED_OUT : exit_code;
    if (call->json) {
        json_print(result);
        return 0;
    }
    print_output(result, "stdout", "stdout_base64", stdout);
    print_output(result, "stderr", "stderr_base64", stderr);
    bool speaks_for_itself = text_equal(status, "completed") ||
                             text_equal(status, "compile_error") ||
                             (text_equal(status, "runtime_error") && exit_code < EXIT_BY_SIGNAL);
    if (!speaks_for_itself)
        output_notice("%s", json_text_at(result, "message"));
    return 0;
}

static int run_languages(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "ID", "id" }, { "NAME", "name" }, { "VERSION", "version" }, { "ALIASES", "aliases" },
        { 0 },
    };
    auto_json json_t *reply = NULL;
    if (rest_call(call->client, "GET", "/v1/languages", NULL, &reply, err) < 0)
        return -1;
    const json_t *languages = json_object_get(reply, "languages");
    if (call->json)
        json_print(languages);
    else
        table_print(columns, languages, "no languages");
    return 0;
}

const struct verb verb_run = {
    .name = "run",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary =
        "Run a program in a fresh sandbox without a network\n\n"
        "Compiles it if need be, prints its output once it ends, and exits with its status.\n"
        "It gets all of stdin, unless that is a terminal. A FILE of - is read from there.",
    .settings = run_settings,
    .options_size = sizeof(struct run_options),
    .run = run_file,
};

const struct verb verb_languages = {
    .name = "languages",
    .summary = "List the languages of 'paddock run'",
    .run = run_languages,
};
