/*
 * Jobs, from their start to being forgotten. A pointer to an ended one lasts only this turn of the
 * loop, unless a reader is attached.
 */
#pragma once

#include "job/input.h"
#include "job/output.h"
#include "job/spawn.h"
#include "job/tree.h"

enum job_state {
    JOB_RUNNING,
    JOB_EXITED, /* its last output or its other processes are still being waited for */
    JOB_ENDED,
};

struct job {
    TAILQ_ENTRY(job) link;
    struct guest *guest;
    char *id, *tag;
    bool terminal;
    int64_t started_ms;
    struct arena arena;
    Guest__Command *command; /* in `arena`, until the end */

    enum job_state state;
    struct child leader;
    struct tree tree;
    struct input input;
    struct output output;

    struct timer timeout;
    uint64_t timeout_ms;
    struct sweep sweep;
    struct session_list killers; /* waiting for the sweep */
    uint64_t kernel_kills;       /* the count when it started */

    struct timer linger;
    uint64_t lingered_at; /* the output's size when `linger` started */
    int64_t linger_until;
    Guest__Exit exit;
    char *detail; /* of `exit` */
};

struct job_table {
    TAILQ_HEAD(job_queue, job) all; /* by their start, or by their end once they have one */
    uint64_t last_serial;
    struct timer tidy;
};

void job_table_init(struct job_table *table, struct loop *loop);
void job_table_note_end(struct job_table *table, struct job *job);
void job_table_drop_holds(struct job_table *table);

/* Each gives NULL if there is none. */
struct job *job_by_id(const struct job_table *table, const char *id);
struct job *job_by_serial(const struct job_table *table, uint64_t serial);
struct job *job_select(const struct job_table *table, const Guest__Selector *selector,
                       struct error *err);
int job_fail_not_found(const Guest__Selector *selector, struct error *err);

struct job *job_start(struct guest *guest, const Guest__Start *start, struct error *err);
/* Kills every process of the job. Unless it has ended, that is recorded as why it ended. */
void job_kill(struct job *job, Guest__Cause cause, const char *detail);

/* Borrows from the job. */
Guest__Job *job_describe(struct job *job, struct arena *arena);
