#include <signal.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/text.h"
#include "client/command.h"
#include "output.h"
#include "verbs/verbs.h"

struct exec_options {
    const char *user, *cwd;
    struct setting_list env;
    int64_t timeout_ms;
    bool no_stdin, tty;
};

#define OPTION(member) offsetof(struct exec_options, member), .flag_only = true
/* clang-format off */
#define PROCESS_SETTINGS                                                                           \
    { "user", SETTING_TEXT, OPTION(user), .letter = 'u', .value_name = "NAME",                     \
      .help = "Run as this user (default: the template's)" },                                      \
    { "cwd", SETTING_TEXT, OPTION(cwd), .letter = 'w', .value_name = "DIR",                        \
      .help = "Run in this folder" },                                                              \
    { "env", SETTING_LIST, OPTION(env), .letter = 'e', .value_name = "KEY=VALUE",                  \
      .help = "Set a variable; may be repeated" }
/* clang-format on */

static const struct setting exec_settings[] = {
    PROCESS_SETTINGS,
    { "timeout", SETTING_DURATION, OPTION(timeout_ms),
      .help = "Kill the command after this long, and exit with 124" },
    { "no-stdin", SETTING_SWITCH, OPTION(no_stdin), .letter = 'n', .help = "Leave stdin unread" },
    { "tty", SETTING_SWITCH, OPTION(tty), .letter = 't', .help = "Give the command a terminal" },
    { 0 },
};

static const struct setting shell_settings[] = { PROCESS_SETTINGS, { 0 } };

/* One word is a script as it stands. Several are a program and its arguments, each kept whole. */
static const char *script_of(struct arena *arena, const char **words, size_t count)
{
    if (count == 1)
        return words[0];
    auto_buffer struct buffer script = { 0 };
    for (size_t i = 0; i < count; i++) {
        buffer_puts(&script, i ? " " : "");
        shell_quote(&script, words[i]);
    }
    return arena_strdup(arena, script.data);
}

static struct setting_list with_terminal_type(struct arena *arena, struct setting_list env)
{
    const char **items = ARENA_NEW(arena, const char *, env.count + 1);
    for (size_t i = 0; i < env.count; i++) {
        if (text_after(env.items[i], "TERM="))
            return env;
        items[i] = env.items[i];
    }
    /* Not our own TERM, of which the sandbox may have no description. */
    items[env.count] = "TERM=xterm-256color";
    return (struct setting_list){ items, env.count + 1 };
}

/* Reading the terminal from the background would stop us. */
static bool may_read_stdin(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

static void put_output(json_t *result, const char *name, const struct buffer *bytes)
{
    auto_buffer struct buffer text = { 0 };
    utf8_repair(&text, buffer_text(bytes), bytes->len);
    json_object_set_new(result, name, json_stringn(buffer_text(&text), text.len));
    if (utf8_is_valid(buffer_text(bytes), bytes->len))
        return;

    auto_free char *exact_name = xasprintf("%sBase64", name);
    auto_buffer struct buffer exact = { 0 };
    base64_encode(&exact, bytes->data, bytes->len);
    json_object_set_new(result, exact_name, json_string(exact.data));
}

static int report_failure(struct call *call, const struct error *err)
{
    switch (err->code) {
    case ERR_CLOSED: /* as in `paddock exec ID yes | head`: not worth a word */
        call->exit_status = EXIT_BY_SIGNAL + SIGPIPE;
        return 0;
    case ERR_CANCELLED:
        call->exit_status = EXIT_BY_SIGNAL + SIGINT;
        return -1;
    case ERR_TIMEOUT:
        call->exit_status = EXIT_TIMED_OUT;
        return -1;
    case ERR_INVALID:
        return -1;
    default:
        call->exit_status = EXIT_NOT_RUN;
        return -1;
    }
}

static int run_program(struct call *call, const char *const *argv, bool has_pty, struct error *err)
{
    const struct exec_options *options = call->options;
    auto_buffer struct buffer out = { 0 };
    auto_buffer struct buffer errors = { 0 };
    struct envd envd;
    if (envd_init(&envd, call->client, call->operands[0], options->user, err) < 0)
        return -1;

    const struct command command = {
        .envd = &envd,
        .argv = argv,
        .cwd = options->cwd,
        .env = has_pty ? with_terminal_type(call->arena, options->env) : options->env,
        .timeout_ms = options->timeout_ms,
        .has_pty = has_pty,
        .input = !options->no_stdin && may_read_stdin() ? STDIN_FILENO : -1,
        .out = { STDOUT_FILENO, call->json ? &out : NULL },
        .errors = { STDERR_FILENO, call->json ? &errors : NULL },
    };
    int outcome = command_run(&command, &call->exit_status, err);
    if (outcome < 0)
        outcome = report_failure(call, err);

    if (call->json && (outcome == 0 || err->code == ERR_TIMEOUT || out.len || errors.len)) {
        auto_json json_t *result = json_pack("{s:i}", "exitCode", call->exit_status);
        put_output(result, "stdout", &out);
        put_output(result, "stderr", &errors);
        json_print(result);
    }
    return outcome;
}

static int run_exec(struct call *call, struct error *err)
{
    const struct exec_options *options = call->options;
    const char *script = script_of(call->arena, call->operands + 1, call->operand_count - 1);
    const char *const argv[] = { "/bin/bash", "-l", "-c", "--", script, NULL };
    return run_program(call, argv, options->tty, err);
}

static int run_shell(struct call *call, struct error *err)
{
    const char *const argv[] = { "/bin/bash", "-i", "-l", NULL };
    if (call->json)
        return error_set(err, ERR_INVALID, "a shell has no --json: use 'paddock exec --json'");
    return run_program(call, argv, true, err);
}

const struct verb verb_exec = {
    .name = "exec",
    .operands = "SANDBOX COMMAND [ARGUMENT...]",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .flags_end_after = 2,
    .summary =
        "Run a command in a sandbox\n\n"
        "Streams its output, passes it stdin and signals, and exits with its status.\n"
        "A COMMAND without arguments is a bash script, such as 'make && make test'.",
    .settings = exec_settings,
    .options_size = sizeof(struct exec_options),
    .run = run_exec,
};

const struct verb verb_shell = {
    .name = "shell",
    .operands = "SANDBOX",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Open an interactive shell in a sandbox",
    .settings = shell_settings,
    .options_size = sizeof(struct exec_options),
    .run = run_shell,
};
