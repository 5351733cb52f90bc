#include "service/interpreter.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/command.h"
#include "service/name.h"

#define PROGRAM "paddock-interpreter"
#define TAG "interpreter"
#define START_PATIENCE_MS 120000
#define DEATH_PATIENCE_MS 5000
#define MAX_CODE_BYTES (8 * MIB)
#define MAX_COMPLAINT_BYTES 400

#define IN_CELL(member) offsetof(struct cell_args, member)
#define IN_CONTEXT(member) offsetof(struct context_args, member)
#define LANGUAGE_FIELD(at)                                                                         \
    {                                                                                              \
        "language", FIELD_TEXT, at, "python (the default), javascript, typescript or bash.",       \
            .max = 64                                                                              \
    }

static const struct field cell_fields[] = {
    { "code", FIELD_BYTES, IN_CELL(code), "The cell, up to 8 MiB.", .max = MAX_CODE_BYTES,
      .required = true },
    { "context_id", FIELD_TEXT, IN_CELL(context_id), "By default the language's own context." },
    LANGUAGE_FIELD(IN_CELL(language)),
    { "env_vars", FIELD_MAP, IN_CELL(env), "Variables for this cell alone.", .max = 128 * KIB },
    { 0 },
};

static const struct field new_context_fields[] = {
    LANGUAGE_FIELD(IN_CONTEXT(language)),
    { "cwd", FIELD_TEXT, IN_CONTEXT(cwd), "Its working folder." },
    { 0 },
};

static const struct field context_fields[] = {
    { "context_id", FIELD_TEXT, IN_CONTEXT(context_id), "The context's id.", .required = true },
    { 0 },
};

const struct action cell_run_action = {
    "interpreter.execute",
    "Run a cell, and stream its output as lines of JSON.",
    SCOPE_EXEC,
    cell_fields,
    sizeof(struct cell_args),
};
const struct action context_create_action = {
    "interpreter.context.create",
    "Add a context, with variables of its own.",
    SCOPE_EXEC,
    new_context_fields,
    sizeof(struct context_args),
};
const struct action context_list_action = {
    "interpreter.context.list",
    "List the contexts.",
    SCOPE_EXEC,
};
const struct action context_restart_action = {
    "interpreter.context.restart",
    "End a context's cell and drop its variables.",
    SCOPE_EXEC,
    context_fields,
    sizeof(struct context_args),
};
const struct action context_delete_action = {
    "interpreter.context.delete", "Remove a context.", SCOPE_EXEC, context_fields,
    sizeof(struct context_args),
};

int cell_check(const struct cell_args *args, struct error *err)
{
    if (!text_is_empty(args->context_id) && !text_is_empty(args->language))
        return error_set(err, ERR_INVALID, "give context_id or language, not both");
    return name_check_variables(&args->env, err);
}

/* It prints a line once it listens, and exits with 0 if another has been quicker. */
static int await_listening(struct attachment *job, struct error *err)
{
    auto_buffer struct buffer complaint = { 0 };
    int64_t deadline = deadline_in(START_PATIENCE_MS);
    for (struct job_event event; attachment_next(job, deadline, &event, err) == 0;) {
        if (event.kind == JOB_QUIET || deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_TIMEOUT, "the interpreter is still starting");
        if (event.kind == JOB_LAST) {
            const Guest__Exit *exit = attachment_job(job)->exit;
            return exit && exit->code == 0
                       ? 0
                       : error_set(err, ERR_CONFLICT, "the interpreter cannot start: %s",
                                   buffer_text(&complaint));
        }
        if (event.output->stream == GUEST__STREAM__STDOUT)
            return 0;
        /* A traceback ends with its reason. */
        buffer_append(&complaint, event.output->data.data, event.output->data.len);
        buffer_consume(&complaint, complaint.len - MIN(complaint.len, MAX_COMPLAINT_BYTES));
    }
    return -1;
}

static int start_server(struct call *call, struct sandbox *sandbox, struct error *err)
{
    struct command command = { { (const char *[]){ PROGRAM }, 1 }, .tag = TAG };
    struct attachment *job = command_start(call, sandbox, &command, err);
    if (!job && err->code == ERR_INVALID)
        return error_set(err, ERR_CONFLICT,
                         "this sandbox cannot start a code interpreter (%s): make it from the "
                         "template code-interpreter-v1",
                         err->message);
    if (!job)
        return -1;
    int result = await_listening(job, err);
    attachment_detach(job);
    return result;
}

int interpreter_connect(struct call *call, struct sandbox *sandbox, const char *subject,
                        struct link *out, struct error *err)
{
    struct link_request request = { STREAM__PURPOSE__PORT, INTERPRETER_PORT };
    if (call_audit(call, NULL, sandbox->id, subject, err) < 0)
        return -1;
    if (link_open(call, sandbox, request, out, err) == 0)
        return 0;
    if (err->code != ERR_PORT_CLOSED || start_server(call, sandbox, err) < 0)
        return -1;
    return link_open(call, sandbox, request, out, err);
}

const char *interpreter_cause_of_death(struct call *call, struct sandbox *sandbox)
{
    /* Attaching alone would wake a sandbox whose pause is what broke the connection. */
    struct error ignored;
    struct link link;
    if (link_open(call, sandbox,
                  (struct link_request){ STREAM__PURPOSE__GUEST, .leave_paused = true }, &link,
                  &ignored) < 0)
        return NULL;
    fd_release(&link.fd);

    struct attach_options options = { .from_now = true, .follow = true };
    struct attachment *job =
        command_attach(call, sandbox, (struct job_ref){ .tag = TAG }, options, &ignored);
    if (!job)
        return NULL;
    int64_t deadline = deadline_in(DEATH_PATIENCE_MS);
    struct job_event event;
    while (deadline_left_ms(deadline) > 0 &&
           attachment_next(job, deadline, &event, &ignored) == 0 && event.kind == JOB_OUTPUT)
        continue;
    attachment_detach(job);

    const Guest__Exit *exit = attachment_job(job)->exit;
    if (!exit)
        return NULL;
    return *exit->detail ? exit->detail : "The interpreter has ended.";
}
