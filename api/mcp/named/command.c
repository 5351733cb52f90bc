/* The tool that runs a command to its end. */
#include "mcp/job_report.h"
#include "mcp/named/tools.h"

#define USUAL_TIMEOUT_S 30
#define LONGEST_TIMEOUT_S (24 * 3600)
/* For the guest to kill the job and say so. */
#define KILL_PATIENCE_S 30

struct exec_args {
    const char *sandbox_id;
    const char *command;
    struct maybe_int timeout_s;
};

static const struct field fields[] = {
    NAMED_FIELD(struct exec_args, true),
    { "command", FIELD_TEXT, offsetof(struct exec_args, command), "A bash command line.",
      .max = MAX_SCRIPT_LEN, .required = true },
    { "timeout", FIELD_SECONDS, offsetof(struct exec_args, timeout_s),
      "Seconds until it is killed; 30 by default.", "timeout_seconds", 1, LONGEST_TIMEOUT_S },
    { 0 },
};

static const struct shape shape[] = {
    { "exit_code", SHAPE_INT, NULLABLE },
    { "stdout", SHAPE_TEXT },
    { "stderr", SHAPE_TEXT },
    { "timed_out", SHAPE_BOOL },
    { "killed_because", SHAPE_TEXT, OPTIONAL },
    { "truncated", SHAPE_BOOL },
    { "next", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *view_report(const struct job_report *report)
{
    const Guest__Exit *exit = report->job->exit;
    bool timed_out = !exit || exit->cause == GUEST__CAUSE__TIMED_OUT;
    const char *advice = timed_out ? "Raise timeout, or end the command with & to leave it running."
                         : report->is_cut
                             ? "To see all of the output, send it to a file and read that in parts."
                             : NULL;
    const struct member members[] = {
        { "exit_code", job_exit_code(report->job) },
        { "stdout", job_output(report, GUEST__STREAM__STDOUT) },
        { "stderr", job_output(report, GUEST__STREAM__STDERR) },
        { "timed_out", json_boolean(timed_out) },
        { "killed_because", job_killed_because(report->job) },
        { "truncated", json_boolean(report->is_cut) },
        { "next", json_of_text(advice) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *run(struct call *call, void *untyped, struct error *err)
{
    const struct exec_args *args = untyped;
    const char *argv[] = { "/bin/bash", "-l", "-c", args->command };
    int64_t timeout_s = VALUE_OR(args->timeout_s, USUAL_TIMEOUT_S);
    struct job_order order = {
        .command = { { argv, ARRAY_LEN(argv) }, .cwd = WORKSPACE, .timeout_ms = 1000 * timeout_s },
        .deadline = job_deadline(call, timeout_s + KILL_PATIENCE_S),
    };
    struct sandbox sandbox;
    struct job_report report;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) == 0 &&
        job_run(call, &sandbox, order, &report, err) == 0)
        return view_report(&report);
    if (err->code == ERR_PAUSED)
        tool_advise(call, "Call start_sandbox, then this again.");
    return NULL;
}

const struct tool named_exec_tool = {
    .name = "exec_command",
    .title = "Run a command",
    .description =
        "Run a bash command in a sandbox's /workspace, wait for it, and return its exit_code, "
        "stdout and stderr. A non-zero exit is a normal result. To leave a server running, "
        "redirect its output and end the line with &. Of long output both ends are shown.",
    .hints = DESTRUCTIVE | OPEN_WORLD,
    .action = &job_start_action,
    .fields = fields,
    .args_size = sizeof(struct exec_args),
    .result = shape,
    .run = run,
};
