/* Commands as every toolset runs them, and as much of their output as a model should be shown. */
#pragma once

#include "mcp/tool.h"
#include "service/command.h"

/* Clients give up on a call after 60 s. */
#define MAX_WAIT_S 45
#define DEFAULT_WAIT_S 40
#define MAX_JOB_TIMEOUT_S (7 * 24 * 3600)
/* The kernel takes no single argument above 128 KiB. */
#define MAX_SCRIPT_LEN (127 * KIB)
/* It must fit in the job's pipe, since no output is read before it is written. */
#define MAX_STDIN_LEN (32 * KIB)

extern const struct action job_start_action, job_follow_action, job_signal_action;

/* All of it lives in the call's arena. */
struct job_report {
    const Guest__Job *job;
    struct bytes output[2]; /* by Guest__Stream; may not be UTF-8 */
    bool is_cut;            /* `cursor` leads to output that is not shown */
    bool has_lost;          /* some of what was asked for is no longer kept */
    const char *cursor;
};

/* When a tool that may wait this long must answer. It leaves time to learn of a new job. */
int64_t job_deadline(const struct call *call, int64_t wait_s);

struct job_order {
    struct command command; /* a `cwd` of WORKSPACE is made if the image lacks it */
    const char *input;      /* may be NULL */
    int64_t deadline;
};

/*
 * Starts it and reads until it ends or the deadline comes; shows both ends of long output. If the
 * client cancels the call, the job is killed.
 */
int job_run(struct call *call, struct sandbox *sandbox, struct job_order order,
            struct job_report *out, struct error *err);
/* The offsets, by Guest__Stream, that a report's cursor or "0" stands for. */
int job_cursor_parse(const char *cursor, uint64_t offsets[2], struct error *err);
/* With a cursor, one page from there; without, both ends. A `wait_s` of 0 reads what there is. */
int job_follow(struct call *call, struct sandbox *sandbox, const char *job_id, const char *cursor,
               int64_t wait_s, struct job_report *out, struct error *err);
/* `name` is such as TERM, SIGTERM or 15. */
int job_signal(struct call *call, struct sandbox *sandbox, const char *job_id, const char *name,
               struct error *err);

/* What the results of tools that follow a job by its id end with. */
/* clang-format off */
#define JOB_REPORT_SHAPE                                                                           \
    { "exit_code", SHAPE_INT, NULLABLE }, { "killed_because", SHAPE_TEXT, OPTIONAL },              \
    { "stdout", SHAPE_TEXT }, { "stderr", SHAPE_TEXT }, { "truncated", SHAPE_BOOL },               \
    { "cursor", SHAPE_TEXT }, { "next", SHAPE_TEXT, OPTIONAL }
/* clang-format on */
/* Adds those to `view`, and returns it. `next` may be NULL. */
json_t *job_report_view(json_t *view, const struct job_report *report, const char *next);

/* New references. The first is null while it runs; the second NULL unless a limit ended it. */
json_t *job_exit_code(const Guest__Job *job);
json_t *job_killed_because(const Guest__Job *job);
json_t *job_state(const Guest__Job *job);
json_t *job_output(const struct job_report *report, Guest__Stream stream);
