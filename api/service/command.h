/*
 * Commands in a sandbox that the front has found and authorised. A command is a job of the guest
 * (guest.proto) and outlives the call. Each call is audited before it acts, blocks, and may fail as
 * link_open does. Results live in the call's arena; their text is a guest's and may not be UTF-8.
 */
#pragma once

#include "guest.pb-c.h"
#include "service/sandbox.h"

struct terminal_size {
    uint32_t columns, rows;
};

struct command {
    struct texts argv;
    struct pairs env;       /* laid over the sandbox's */
    const char *user, *cwd; /* NULL or empty: the sandbox's */
    const char *tag;        /* may be NULL */
    bool has_terminal;
    struct terminal_size size;
    bool open_input;
    int64_t timeout_ms; /* kills the job; 0: never */
};

/* The first member that is set names the job. */
struct job_ref {
    const char *id;
    uint32_t pid;
    const char *tag;
};

/* A reader of one job's output. It detaches by itself when the call's arena is released. */
struct attachment;

struct attach_options {
    uint64_t offsets[2]; /* by Guest__Stream */
    bool from_now;       /* in place of them; but of a job that has ended, all that is kept */
    bool follow;         /* waits for the job's end; otherwise reads only what there is now */
};

/* Follows the new job from its first byte. NULL on failure, like command_attach. */
struct attachment *command_start(struct call *call, struct sandbox *sandbox,
                                 const struct command *command, struct error *err);
struct attachment *command_attach(struct call *call, struct sandbox *sandbox, struct job_ref job,
                                  struct attach_options options, struct error *err);

struct job_event {
    enum {
        JOB_QUIET,  /* the deadline has come */
        JOB_OUTPUT, /* see `output`, whose `cut` counts the bytes lost just before it */
        JOB_LAST,   /* nothing follows; attachment_job has an `exit` if the job has ended */
    } kind;
    const Guest__Output *output; /* valid until the next call */
};

/*
 * Asking for an event says that the one before has been passed on. When the link breaks, this
 * attaches again and goes on at the same byte, which may overrun the deadline.
 */
int attachment_next(struct attachment *attachment, int64_t deadline, struct job_event *out,
                    struct error *err);
/* As of attaching, or of JOB_LAST. */
const Guest__Job *attachment_job(const struct attachment *attachment);
/* Where the next output of that stream starts. */
uint64_t attachment_offset(const struct attachment *attachment, Guest__Stream stream);
/* The job runs on, no longer paced by this reader. May be repeated. */
void attachment_detach(struct attachment *attachment);

/* One sender's bytes for a job's stdin or terminal. None is repeated if the link breaks. */
struct job_input;

struct job_input *command_input(struct call *call, struct sandbox *sandbox, struct job_ref job,
                                struct error *err);
/* Blocks while the job has no room. */
int job_input_write(struct job_input *input, struct bytes data, struct error *err);
int job_input_close(struct job_input *input, struct error *err);

/* Reaches every process of the job. */
int command_signal(struct call *call, struct sandbox *sandbox, struct job_ref job, int number,
                   struct error *err);
int command_resize(struct call *call, struct sandbox *sandbox, struct job_ref job,
                   struct terminal_size size, struct error *err);

struct job_list {
    const Guest__Job **items; /* oldest first */
    size_t count;
};

int command_list(struct call *call, struct sandbox *sandbox, bool include_ended,
                 struct job_list *out, struct error *err);
/* What every command gets from the sandbox. A later pair wins. */
int command_environment(struct call *call, const struct sandbox *sandbox, struct pairs *out,
                        struct error *err);
