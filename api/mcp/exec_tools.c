/* Tools that run commands. */
#include "base/clock.h"
#include "base/text.h"
#include "mcp/fleet.h"
#include "mcp/job_report.h"

/* Clients give up on a call after 60 s. */
#define MAX_WAIT_S 45
#define DEFAULT_WAIT_S 40
/* Time enough to learn of the job, and of output that it already has. */
#define LEAST_WAIT_MS 100
#define MAX_TIMEOUT_S (7 * 24 * 3600)

#define WAIT_FIELD(args_type)                                                                      \
    {                                                                                              \
        "wait_seconds", FIELD_INT, offsetof(args_type, wait_s),                                    \
            "How long to wait for the command to end; 40 by default. It runs on afterwards.",      \
            "wait_s", .max = MAX_WAIT_S                                                            \
    }

static int64_t deadline_of(const struct call *call, struct maybe_int wait_s)
{
    return MAX(call->started_ms + 1000 * VALUE_OR(wait_s, DEFAULT_WAIT_S),
               deadline_in(LEAST_WAIT_MS));
}

struct exec_args {
    const char *sandbox_id;
    const char *command;
    const char *cwd;
    const char *user;
    struct pairs env;
    struct maybe_int wait_s;
    struct maybe_int timeout_s;
};

#define AT(member) offsetof(struct exec_args, member)

static const struct field exec_fields[] = {
    SANDBOX_FIELD(struct exec_args),
    /* The kernel takes no single argument above 128 KiB. */
    { "command", FIELD_TEXT, AT(command), "A bash command line.", .max = 127 * KIB,
      .required = true },
    { "cwd", FIELD_TEXT, AT(cwd), "The folder to run in; by default the user's home." },
    { "env", FIELD_MAP, AT(env), "Environment variables for this command.", .max = 256 * KIB },
    { "user", FIELD_TEXT, AT(user), "Who runs it, such as root; by default user." },
    WAIT_FIELD(struct exec_args),
    { "timeout_seconds", FIELD_INT, AT(timeout_s),
      "Kills the command and its children after this long; by default never.", "timeout",
      .max = MAX_TIMEOUT_S },
    { 0 },
};

static const struct action exec_action = {
    "command.start", "Run a command.", SCOPE_EXEC, exec_fields, sizeof(struct exec_args),
};

static json_t *run_exec(struct call *call, void *untyped, struct error *err)
{
    const struct exec_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;

    const char *argv[] = { "/bin/bash", "-l", "-c", args->command };
    struct command command = {
        .argv = { argv, ARRAY_LEN(argv) },
        .env = args->env,
        .user = args->user,
        .cwd = args->cwd,
        .timeout_ms = 1000 * args->timeout_s.value,
    };
    struct attachment *attachment = command_start(call, &sandbox, &command, err);
    if (!attachment)
        return NULL;
    return job_report(attachment, sandbox.id, false, deadline_of(call, args->wait_s), err);
}

const struct tool exec_tool = {
    .name = "sandbox_exec",
    .title = "Run a command",
    .description =
        "Run a bash command in a sandbox and return its exit_code, stdout and stderr. A non-zero "
        "exit is a normal result. If it outlasts wait_seconds, status is running and it goes on: "
        "follow it with sandbox_exec_output and the job_id. For a server, set wait_seconds to 0. "
        "Of long output both ends are shown, and cursor leads to the rest.",
    .hints = DESTRUCTIVE | OPEN_WORLD,
    .action = &exec_action,
    .run = run_exec,
};

struct output_args {
    const char *sandbox_id;
    const char *job_id;
    const char *cursor;
    struct maybe_int wait_s;
};

static const struct field output_fields[] = {
    SANDBOX_FIELD(struct output_args),
    { "job_id", FIELD_TEXT, offsetof(struct output_args, job_id), "From sandbox_exec.", .max = 64,
      .required = true },
    { "cursor", FIELD_TEXT, offsetof(struct output_args, cursor),
      "From an earlier result, to get the next page. Without it, both ends of all the output." },
    WAIT_FIELD(struct output_args),
    { 0 },
};

static const struct action output_action = {
    "command.attach", "Read a command's output.", SCOPE_EXEC,
    output_fields,    sizeof(struct output_args),
};

static json_t *run_output(struct call *call, void *untyped, struct error *err)
{
    const struct output_args *args = untyped;
    bool as_page = !text_is_empty(args->cursor);
    struct attach_options options = { .follow = VALUE_OR(args->wait_s, DEFAULT_WAIT_S) > 0 };
    struct sandbox sandbox;
    if ((as_page && job_cursor_parse(args->cursor, options.offsets, err) < 0) ||
        sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;

    struct attachment *attachment =
        command_attach(call, &sandbox, (struct job_ref){ .id = args->job_id }, options, err);
    if (!attachment)
        return NULL;
    /* One that does not follow ends by itself, once it has sent what there is. */
    int64_t deadline = deadline_of(call, options.follow ? args->wait_s : (struct maybe_int){ 0 });
    return job_report(attachment, sandbox.id, as_page, deadline, err);
}

const struct tool exec_output_tool = {
    .name = "sandbox_exec_output",
    .title = "Read a command's output",
    .description =
        "Wait for a command that sandbox_exec started, and return its status, exit_code "
        "and output. It also works after the command has ended. With wait_seconds 0 it "
        "returns at once. The latest 1 MiB of each stream is kept.",
    .hints = READ_ONLY,
    .action = &output_action,
    .run = run_output,
};
