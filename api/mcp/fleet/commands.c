/* Tools that run commands. */
#include "mcp/fleet/tools.h"
#include "mcp/job_report.h"

struct exec_args {
    const char *sandbox_id;
    const char *command, *cwd, *user, *input;
    struct pairs env;
    struct maybe_bool background;
    struct maybe_int wait_s, timeout_s;
    const char *job_id, *cursor, *signal;
};

#define AT(member) offsetof(struct exec_args, member)

/* clang-format off */
#define JOB_FIELD                                                                                  \
    { "job_id", FIELD_TEXT, AT(job_id), "From sandbox_exec.", .max = 64, .required = true }
#define WAIT_FIELD                                                                                 \
    { "wait_seconds", FIELD_SECONDS, AT(wait_s),                                                   \
      "How long to wait for the command to end; 40 by default. It runs on afterwards.", "wait_s",  \
      .max = MAX_WAIT_S }
/* clang-format on */

static const struct shape report_shape[] = {
    { "sandbox_id", SHAPE_TEXT },
    { "job_id", SHAPE_TEXT },
    { "status", SHAPE_TEXT },
    JOB_REPORT_SHAPE,
    { 0 },
};

static const char *advice(const struct job_report *report)
{
    if (report->is_cut)
        return "Some output is not shown. Pass job_id and cursor to sandbox_exec_output to read "
               "on.";
    return report->job->exit
               ? NULL
               : "Still running. Pass job_id and cursor to sandbox_exec_output for more.";
}

static json_t *view_report(const struct sandbox *sandbox, const struct job_report *report)
{
    const struct member members[] = {
        { "sandbox_id", json_string(sandbox->id) },
        { "job_id", json_of_text(report->job->id) },
        { "status", job_state(report->job) },
    };
    return job_report_view(json_of_members(members, ARRAY_LEN(members)), report, advice(report));
}

static const struct field exec_fields[] = {
    SANDBOX_FIELD(struct exec_args),
    { "command", FIELD_TEXT, AT(command), "A bash command line.", .max = MAX_SCRIPT_LEN,
      .required = true },
    { "cwd", FIELD_TEXT, AT(cwd), "The folder to run in; by default the user's home." },
    { "env", FIELD_MAP, AT(env), "Environment variables for this command.", .max = 256 * KIB },
    { "user", FIELD_TEXT, AT(user), "Who runs it, such as root; by default user." },
    { "stdin", FIELD_TEXT, AT(input), "What it reads; nothing by default.", .max = MAX_STDIN_LEN },
    { "background", FIELD_BOOL, AT(background), "Returns at once, as for a server." },
    WAIT_FIELD,
    { "timeout_seconds", FIELD_SECONDS, AT(timeout_s),
      "Kills the command and its children after this long; by default never.", "timeout",
      .max = MAX_JOB_TIMEOUT_S },
    { 0 },
};

static json_t *run_exec(struct call *call, void *untyped, struct error *err)
{
    const struct exec_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;

    const char *argv[] = { "/bin/bash", "-l", "-c", args->command };
    int64_t wait_s = VALUE_OR(args->wait_s, args->background.value ? 0 : DEFAULT_WAIT_S);
    struct job_order order = {
        .command = { .argv = { argv, ARRAY_LEN(argv) },
                     .env = args->env,
                     .user = args->user,
                     .cwd = args->cwd,
                     .timeout_ms = 1000 * args->timeout_s.value },
        .input = args->input,
        .deadline = job_deadline(call, wait_s),
    };
    struct job_report report;
    return job_run(call, &sandbox, order, &report, err) < 0 ? NULL : view_report(&sandbox, &report);
}

const struct tool exec_tool = {
    .name = "sandbox_exec",
    .title = "Run a command",
    .description =
        "Run a bash command in a sandbox and return its exit_code, stdout and stderr. A non-zero "
        "exit is a normal result. If it outlasts wait_seconds, status is running and it goes on: "
        "follow it with sandbox_exec_output and the job_id. For a server, set background. "
        "Of long output both ends are shown, and cursor leads to the rest.",
    .hints = DESTRUCTIVE | OPEN_WORLD,
    .action = &job_start_action,
    .fields = exec_fields,
    .args_size = sizeof(struct exec_args),
    .result = report_shape,
    .run = run_exec,
};

static const struct field output_fields[] = {
    SANDBOX_FIELD(struct exec_args),
    JOB_FIELD,
    { "cursor", FIELD_TEXT, AT(cursor),
      "From an earlier result, to get the next page. Without it, both ends of all the output." },
    WAIT_FIELD,
    { 0 },
};

static json_t *run_output(struct call *call, void *untyped, struct error *err)
{
    const struct exec_args *args = untyped;
    struct sandbox sandbox;
    struct job_report report;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        job_follow(call, &sandbox, args->job_id, args->cursor,
                   VALUE_OR(args->wait_s, DEFAULT_WAIT_S), &report, err) < 0)
        return NULL;
    return view_report(&sandbox, &report);
}

const struct tool exec_output_tool = {
    .name = "sandbox_exec_output",
    .title = "Read a command's status and output",
    .description =
        "Wait for a command that sandbox_exec started, and return its status, exit_code "
        "and output. It also works after the command has ended. With wait_seconds 0 it "
        "returns at once. The latest 1 MiB of each stream is kept.",
    .hints = READ_ONLY,
    .action = &job_follow_action,
    .fields = output_fields,
    .args_size = sizeof(struct exec_args),
    .result = report_shape,
    .run = run_output,
};

static const struct field kill_fields[] = {
    SANDBOX_FIELD(struct exec_args),
    JOB_FIELD,
    { "signal", FIELD_TEXT, AT(signal), "Such as TERM or INT; KILL by default." },
    { 0 },
};

/* Time for a job to act on a signal that it can catch. */
#define SIGNAL_PATIENCE_S 2

static json_t *run_kill(struct call *call, void *untyped, struct error *err)
{
    const struct exec_args *args = untyped;
    struct sandbox sandbox;
    struct job_report report;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        job_signal(call, &sandbox, args->job_id, args->signal ?: "KILL", err) < 0 ||
        job_follow(call, &sandbox, args->job_id, NULL, SIGNAL_PATIENCE_S, &report, err) < 0)
        return NULL;
    return view_report(&sandbox, &report);
}

const struct tool exec_kill_tool = {
    .name = "sandbox_exec_kill",
    .title = "Kill a command",
    .description =
        "Send a signal to a command that sandbox_exec started, and to all that it started. "
        "Returns its status and output.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &job_signal_action,
    .fields = kill_fields,
    .args_size = sizeof(struct exec_args),
    .result = report_shape,
    .run = run_kill,
};
