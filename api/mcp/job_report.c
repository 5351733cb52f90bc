#include "mcp/job_report.h"

#include <inttypes.h>
#include <signal.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "mcp/excerpt.h"
#include "service/files.h"

#define OUTPUT_BUDGET (RESULT_BUDGET / 2 - KIB) /* for each stream */
#define LEAST_WAIT_MS 100

const struct action job_start_action = { "command.start", "Run a command.", SCOPE_EXEC };
const struct action job_follow_action = { "command.attach", "Read a command's output.",
                                          SCOPE_EXEC };
const struct action job_signal_action = { "command.signal", "Signal a command.", SCOPE_EXEC };

int64_t job_deadline(const struct call *call, int64_t wait_s)
{
    return MAX(call->started_ms + 1000 * wait_s, deadline_in(LEAST_WAIT_MS));
}

int job_cursor_parse(const char *cursor, uint64_t offsets[2], struct error *err)
{
    auto_free char *copy = xstrdup(text_equal(cursor, "0") ? "0:0" : cursor);
    char *second = copy;
    const char *first = strsep(&second, ":");
    int64_t out, errors;
    if (!second || !text_to_int(first, &out) || !text_to_int(second, &errors) || out < 0 ||
        errors < 0)
        return error_set(err, ERR_INVALID, "cursor must come from an earlier result, or be 0");
    offsets[GUEST__STREAM__STDOUT] = out;
    offsets[GUEST__STREAM__STDERR] = errors;
    return 0;
}

/* Returns 1 if all that the job will ever write was read, 0 if not, or -1. */
static int collect(struct call *call, struct attachment *attachment, int64_t deadline,
                   struct excerpt *out, struct excerpt *errors, struct error *err)
{
    /* A chatty job never goes quiet, so the clock is checked here too. */
    do {
        tool_progress(call, "running, with %" PRIu64 " bytes of output", out->end + errors->end);
        struct job_event event;
        if (attachment_next(attachment, deadline, &event, err) < 0)
            return -1;
        if (event.kind != JOB_OUTPUT)
            return event.kind == JOB_LAST && attachment_job(attachment)->exit;

        const Guest__Output *output = event.output;
        if (!excerpt_take(output->stream == GUEST__STREAM__STDERR ? errors : out, output->offset,
                          (struct bytes){ output->data.data, output->data.len }))
            break;
    } while (deadline_left_ms(deadline) > 0);
    return 0;
}

static uint64_t show(struct arena *arena, const struct excerpt *excerpt, bool has_ended,
                     struct bytes *text, struct job_report *report)
{
    auto_buffer struct buffer shown_text = { 0 };
    struct shown shown = excerpt_show(excerpt, has_ended, &shown_text);
    *text = (struct bytes){ arena_memdup(arena, shown_text.data, shown_text.len), shown_text.len };
    report->is_cut |= shown.is_cut;
    report->has_lost |= excerpt->lost > 0;
    return shown.next;
}

static int read_report(struct call *call, struct attachment *attachment, bool as_page,
                       int64_t deadline, struct job_report *report, struct error *err)
{
    auto_excerpt struct excerpt out = { OUTPUT_BUDGET, !as_page,
                                        attachment_offset(attachment, GUEST__STREAM__STDOUT) };
    auto_excerpt struct excerpt errors = { OUTPUT_BUDGET, !as_page,
                                           attachment_offset(attachment, GUEST__STREAM__STDERR) };
    int read_all = collect(call, attachment, deadline, &out, &errors, err);
    attachment_detach(attachment);
    if (read_all < 0)
        return -1;

    const Guest__Job *job = attachment_job(attachment);
    *report = (struct job_report){ job, .is_cut = job->exit && !read_all };
    struct bytes *texts = report->output;
    uint64_t out_next = show(call->arena, &out, read_all, &texts[GUEST__STREAM__STDOUT], report);
    uint64_t errors_next =
        show(call->arena, &errors, read_all, &texts[GUEST__STREAM__STDERR], report);
    report->cursor = arena_printf(call->arena, "%" PRIu64 ":%" PRIu64, out_next, errors_next);
    return 0;
}

static struct attachment *start(struct call *call, struct sandbox *sandbox,
                                const struct command *command, struct error *err)
{
    struct attachment *attachment = command_start(call, sandbox, command, err);
    if (attachment || err->code != ERR_INVALID || !text_equal(command->cwd, WORKSPACE))
        return attachment;
    bool was_missing =
        files_make_dir(call, sandbox, (struct file_ref){ WORKSPACE }, &(struct error){ 0 });
    return was_missing ? command_start(call, sandbox, command, err) : NULL;
}

static int feed(struct call *call, struct sandbox *sandbox, struct job_ref job, const char *text,
                struct error *err)
{
    struct job_input *input = command_input(call, sandbox, job, err);
    if (input && job_input_write(input, (struct bytes){ text, strlen(text) }, err) == 0 &&
        job_input_close(input, err) == 0)
        return 0;
    /* A job may end without reading. */
    return err->code == ERR_CONFLICT ? 0 : -1;
}

int job_run(struct call *call, struct sandbox *sandbox, struct job_order order,
            struct job_report *out, struct error *err)
{
    order.command.open_input = !text_is_empty(order.input);
    struct attachment *attachment = start(call, sandbox, &order.command, err);
    if (!attachment)
        return -1;
    struct job_ref job = { arena_strdup(call->arena, attachment_job(attachment)->id) };
    if ((!order.command.open_input || feed(call, sandbox, job, order.input, err) == 0) &&
        read_report(call, attachment, false, order.deadline, out, err) == 0)
        return 0;

    if (tool_was_cancelled(call)) {
        struct call *unwatched = arena_memdup(call->arena, call, sizeof *call);
        unwatched->client_fd = -1;
        command_signal(unwatched, sandbox, job, SIGKILL, &(struct error){ 0 });
    }
    return -1;
}

/* No tool lists jobs, so the usual advice would lead nowhere. */
static void advise(struct call *call, const struct error *err)
{
    if (err->code == ERR_NOT_FOUND)
        tool_advise(call, "Use the id that its start returned, or look for it with ps.");
}

int job_follow(struct call *call, struct sandbox *sandbox, const char *job_id, const char *cursor,
               int64_t wait_s, struct job_report *out, struct error *err)
{
    bool as_page = !text_is_empty(cursor);
    struct attach_options options = { .follow = wait_s > 0 };
    if (as_page && job_cursor_parse(cursor, options.offsets, err) < 0)
        return -1;
    struct attachment *attachment =
        command_attach(call, sandbox, (struct job_ref){ job_id }, options, err);
    if (!attachment) {
        advise(call, err);
        return -1;
    }
    /* One that does not follow ends by itself, once it has sent what there is. */
    return read_report(call, attachment, as_page, job_deadline(call, wait_s ?: DEFAULT_WAIT_S), out,
                       err);
}

/* 0 if there is none such. */
static int signal_number(const char *name)
{
    int64_t number;
    if (text_to_int(name, &number))
        return number > 0 && number < NSIG ? (int)number : 0;
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int known = 1; sigabbrev_np(known); known++) {
        if (strcasecmp(sigabbrev_np(known), name) == 0)
            return known;
    }
    return 0;
}

int job_signal(struct call *call, struct sandbox *sandbox, const char *job_id, const char *name,
               struct error *err)
{
    int number = signal_number(name);
    if (!number)
        return error_set(err, ERR_INVALID, "signal must be such as TERM, INT or KILL, not '%s'",
                         name);
    if (command_signal(call, sandbox, (struct job_ref){ job_id }, number, err) == 0)
        return 0;
    advise(call, err);
    return -1;
}

json_t *job_exit_code(const Guest__Job *job)
{
    return job->exit ? json_integer(job->exit->code) : json_null();
}

json_t *job_killed_because(const Guest__Job *job)
{
    return job->exit && *job->exit->detail ? json_of_text(job->exit->detail) : NULL;
}

json_t *job_state(const Guest__Job *job)
{
    return json_string(job->exit ? "exited" : "running");
}

json_t *job_output(const struct job_report *report, Guest__Stream stream)
{
    return json_of_bytes(report->output[stream].data, report->output[stream].len);
}

json_t *job_report_view(json_t *view, const struct job_report *report, const char *next)
{
    const struct member members[] = {
        { "exit_code", job_exit_code(report->job) },
        { "killed_because", job_killed_because(report->job) },
        { "stdout", job_output(report, GUEST__STREAM__STDOUT) },
        { "stderr", job_output(report, GUEST__STREAM__STDERR) },
        { "truncated", json_boolean(report->is_cut) },
        { "cursor", json_string(report->cursor) },
        { "next", json_of_text(next) },
    };
    json_object_update_new(view, json_of_members(members, ARRAY_LEN(members)));
    return view;
}
