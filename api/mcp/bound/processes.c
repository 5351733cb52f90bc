/* Tools that run programs in the bound sandbox. */
#include "base/text.h"
#include "mcp/bound/tools.h"
#include "mcp/job_report.h"

struct process_args {
    const char *program, *cwd, *input;
    struct texts arguments;
    struct pairs env;
    struct maybe_int timeout_ms, wait_s;
    const char *process_id, *cursor, *signal;
};

#define AT(member) offsetof(struct process_args, member)

static const struct field start_fields[] = {
    { "program", FIELD_TEXT, AT(program),
      "A name on PATH or a path. No shell is involved: for one, run bash with -c and a script.",
      .required = true },
    { "args", FIELD_LIST, AT(arguments), "Its arguments, each as it is.", .max = 4096 },
    { "cwd", FIELD_TEXT, AT(cwd), "The folder to run in, from /workspace." },
    { "env", FIELD_MAP, AT(env), "Environment variables for this program.", .max = 256 * KIB },
    { "stdin", FIELD_TEXT, AT(input), "What it reads; nothing by default.", .max = MAX_STDIN_LEN },
    { "timeout_ms", FIELD_INT, AT(timeout_ms),
      "Kills it and its children after this long; by default never.",
      .max = INT64_C(1000) * MAX_JOB_TIMEOUT_S },
    { 0 },
};

/* clang-format off */
#define PROCESS_FIELD                                                                              \
    { "process_id", FIELD_TEXT, AT(process_id), "From process_start or exec.", .max = 64,          \
      .required = true }
#define WAIT_FIELD                                                                                 \
    { "wait_seconds", FIELD_SECONDS, AT(wait_s), "How long to wait for it to end; 0 by default.",  \
      .max = MAX_WAIT_S }
/* clang-format on */

static const struct shape process_shape[] = {
    { "process_id", SHAPE_TEXT },
    { "state", SHAPE_TEXT },
    { "started_at", SHAPE_INT },
    JOB_REPORT_SHAPE,
    { 0 },
};

static const char *advice(const struct job_report *report)
{
    if (report->is_cut)
        return "Some output is not shown. Pass process_id and cursor to process_logs to read on.";
    return report->job->exit ? NULL
                             : "Still running. Pass process_id to process_get or process_logs.";
}

static json_t *view_process(const struct job_report *report)
{
    const struct member members[] = {
        { "process_id", json_of_text(report->job->id) },
        { "state", job_state(report->job) },
        { "started_at", json_integer(report->job->started_ms) },
    };
    return job_report_view(json_of_members(members, ARRAY_LEN(members)), report, advice(report));
}

static json_t *start(struct call *call, const struct process_args *args, int64_t wait_s,
                     struct error *err)
{
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0)
        return NULL;

    struct texts argv = { ARENA_NEW(call->arena, const char *, args->arguments.count + 1) };
    argv.items[argv.count++] = args->program;
    for (size_t i = 0; i < args->arguments.count; i++)
        argv.items[argv.count++] = args->arguments.items[i];
    const char *cwd = text_is_empty(args->cwd) ? WORKSPACE
                      : *args->cwd == '/'      ? args->cwd
                                          : arena_printf(call->arena, WORKSPACE "/%s", args->cwd);
    struct job_order order = {
        .command = { argv, args->env, .cwd = cwd, .timeout_ms = args->timeout_ms.value },
        .input = args->input,
        .deadline = job_deadline(call, wait_s),
    };
    struct job_report report;
    if (job_run(call, &sandbox, order, &report, err) == 0)
        return view_process(&report);
    if (strchr(args->program, ' '))
        tool_advise(call, "Put the arguments in args, or run bash with -c and the whole line.");
    return NULL;
}

static json_t *run_exec(struct call *call, void *args, struct error *err)
{
    return start(call, args, DEFAULT_WAIT_S, err);
}

const struct tool bound_exec_tool = {
    .name = "exec",
    .title = "Run a program",
    .description =
        "Run a program in /workspace and return its exit_code, stdout and stderr. A non-zero exit "
        "is a normal result. After 40 seconds, state is running and it goes on: follow it by its "
        "process_id. Of long output both ends are shown, and cursor leads to the rest.",
    .hints = DESTRUCTIVE | OPEN_WORLD,
    .action = &job_start_action,
    .fields = start_fields,
    .args_size = sizeof(struct process_args),
    .result = process_shape,
    .run = run_exec,
};

static json_t *run_start(struct call *call, void *args, struct error *err)
{
    return start(call, args, 0, err);
}

const struct tool process_start_tool = {
    .name = "process_start",
    .title = "Start a program",
    .description =
        "Start a long-running program, such as a server, and return its process_id at once.",
    .hints = DESTRUCTIVE | OPEN_WORLD,
    .action = &job_start_action,
    .fields = start_fields,
    .args_size = sizeof(struct process_args),
    .result = process_shape,
    .run = run_start,
};

static int follow(struct call *call, const struct process_args *args, const char *cursor,
                  struct job_report *out, struct error *err)
{
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0)
        return -1;
    return job_follow(call, &sandbox, args->process_id, cursor, args->wait_s.value, out, err);
}

static json_t *run_get(struct call *call, void *args, struct error *err)
{
    struct job_report report;
    return follow(call, args, NULL, &report, err) < 0 ? NULL : view_process(&report);
}

const struct tool process_get_tool = {
    .name = "process_get",
    .title = "Check on a process",
    .description =
        "Return a process's state, its exit_code once it has exited, and both ends of its output.",
    .hints = READ_ONLY,
    .action = &job_follow_action,
    .fields = (const struct field[]){ PROCESS_FIELD, WAIT_FIELD, { 0 } },
    .args_size = sizeof(struct process_args),
    .result = process_shape,
    .run = run_get,
};

static const struct field logs_fields[] = {
    PROCESS_FIELD,
    { "cursor", FIELD_TEXT, AT(cursor), "From an earlier result; by default the start." },
    WAIT_FIELD,
    { 0 },
};

static const struct shape logs_shape[] = {
    { "entries", SHAPE_OBJECT, REPEATED,
      (const struct shape[]){ { "stream", SHAPE_TEXT }, { "data", SHAPE_TEXT }, { 0 } } },
    { "cursor", SHAPE_TEXT },
    { "truncated", SHAPE_BOOL },
    { "dropped", SHAPE_BOOL },
    { "state", SHAPE_TEXT },
    { "exit_code", SHAPE_INT, NULLABLE },
    { 0 },
};

static json_t *run_logs(struct call *call, void *untyped, struct error *err)
{
    static const char *const streams[] = {
        [GUEST__STREAM__STDOUT] = "stdout", [GUEST__STREAM__STDERR] = "stderr"
    };
    const struct process_args *args = untyped;
    struct job_report report;
    if (follow(call, args, text_is_empty(args->cursor) ? "0" : args->cursor, &report, err) < 0)
        return NULL;

    json_t *entries = json_array();
    for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
        if (report.output[i].len)
            json_array_append_new(entries, json_pack("{ss so}", "stream", streams[i], "data",
                                                     job_output(&report, i)));
    }
    return json_pack("{so ss sb sb so so}", "entries", entries, "cursor", report.cursor,
                     "truncated", report.is_cut, "dropped", report.has_lost, "state",
                     job_state(report.job), "exit_code", job_exit_code(report.job));
}

const struct tool process_logs_tool = {
    .name = "process_logs",
    .title = "Read a process's output",
    .description =
        "Return a page of a process's output, and the cursor for the next. While truncated is "
        "true, more is waiting. The latest 1 MiB of each stream is kept; dropped says that older "
        "output was missed.",
    .hints = READ_ONLY,
    .action = &job_follow_action,
    .fields = logs_fields,
    .args_size = sizeof(struct process_args),
    .result = logs_shape,
    .run = run_logs,
};

static const struct field kill_fields[] = {
    PROCESS_FIELD,
    { "signal", FIELD_TEXT, AT(signal), "Such as INT or KILL; TERM by default." },
    { 0 },
};

static json_t *run_kill(struct call *call, void *untyped, struct error *err)
{
    const struct process_args *args = untyped;
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0 ||
        job_signal(call, &sandbox, args->process_id, args->signal ?: "TERM", err) < 0)
        return NULL;
    return json_pack("{ss sb}", "process_id", args->process_id, "signalled", true);
}

const struct tool process_kill_tool = {
    .name = "process_kill",
    .title = "Signal a process",
    .description = "Send a signal to a process and to all that it started.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &job_signal_action,
    .fields = kill_fields,
    .args_size = sizeof(struct process_args),
    .result =
        (const struct shape[]){ { "process_id", SHAPE_TEXT }, { "signalled", SHAPE_BOOL }, { 0 } },
    .run = run_kill,
};
