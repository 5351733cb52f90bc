#include "mcp/job_report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "mcp/excerpt.h"

/* For each stream. Clients cut a result at about 32 KB. */
#define OUTPUT_BUDGET (14 * KIB)

int job_cursor_parse(const char *cursor, uint64_t offsets[2], struct error *err)
{
    auto_free char *copy = xstrdup(cursor);
    char *second = copy;
    const char *first = strsep(&second, ":");
    int64_t out, errors;
    if (!second || !text_to_int(first, &out) || !text_to_int(second, &errors) || out < 0 ||
        errors < 0)
        return error_set(err, ERR_INVALID, "cursor must come from an earlier result, or be 0:0");
    offsets[GUEST__STREAM__STDOUT] = out;
    offsets[GUEST__STREAM__STDERR] = errors;
    return 0;
}

/* Returns 1 if all that the job will ever write was read, 0 if not, or -1. */
static int collect(struct attachment *attachment, int64_t deadline, struct excerpt *out,
                   struct excerpt *errors, struct error *err)
{
    /* A chatty job never goes quiet, so the clock is checked here too. */
    do {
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

static const char *advice(const Guest__Job *job, bool is_cut)
{
    if (is_cut)
        return "Some output is not shown. Pass job_id and cursor to sandbox_exec_output to read "
               "on.";
    return job->exit ? NULL
                     : "Still running. Pass job_id and cursor to sandbox_exec_output for more.";
}

json_t *job_report(struct attachment *attachment, const char *sandbox_id, bool as_page,
                   int64_t deadline, struct error *err)
{
    auto_excerpt struct excerpt out = { OUTPUT_BUDGET, !as_page,
                                        attachment_offset(attachment, GUEST__STREAM__STDOUT) };
    auto_excerpt struct excerpt errors = { OUTPUT_BUDGET, !as_page,
                                           attachment_offset(attachment, GUEST__STREAM__STDERR) };
    int read_all = collect(attachment, deadline, &out, &errors, err);
    attachment_detach(attachment);
    if (read_all < 0)
        return NULL;

    auto_buffer struct buffer out_text = { 0 };
    auto_buffer struct buffer errors_text = { 0 };
    struct shown out_shown = excerpt_show(&out, read_all, &out_text);
    struct shown errors_shown = excerpt_show(&errors, read_all, &errors_text);
    const Guest__Job *job = attachment_job(attachment);
    const Guest__Exit *exit = job->exit;
    bool is_cut = out_shown.is_cut || errors_shown.is_cut || (exit && !read_all);

    const struct member members[] = {
        { "sandbox_id", json_string(sandbox_id) },
        { "job_id", json_of_text(job->id) },
        { "status", json_string(exit ? "exited" : "running") },
        { "exit_code", exit ? json_integer(exit->code) : json_null() },
        { "killed_because", exit && *exit->detail ? json_of_text(exit->detail) : NULL },
        { "stdout", json_of_bytes(out_text.data, out_text.len) },
        { "stderr", json_of_bytes(errors_text.data, errors_text.len) },
        { "truncated", json_boolean(is_cut) },
        { "cursor", json_sprintf("%" PRIu64 ":%" PRIu64, out_shown.next, errors_shown.next) },
        { "next", json_of_text(advice(job, is_cut)) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}
