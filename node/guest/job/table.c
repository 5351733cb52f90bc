/* Finding jobs, and forgetting old ones. */
#include "base/text.h"
#include "job/job.h"

enum {
    ENDED_MAX = 1024,
    ENDED_OUTPUT_BUDGET = 8 * 1024 * 1024,
    ENDED_TAIL = 4096, /* of each stream, once the budget is spent */
};

static void forget(struct job_table *table, struct job *job)
{
    TAILQ_REMOVE(&table->all, job, link);
    input_release(&job->input);
    output_release(&job->output);
    free(job->detail);
    free(job->id);
    free(job->tag);
    free(job);
}

static void on_tidy(struct timer *timer)
{
    struct job_table *table = CONTAINER_OF(timer, struct job_table, tidy);
    size_t count = 0;
    size_t footprint = 0;

    for (struct job *job = TAILQ_LAST(&table->all, job_queue), *older; job; job = older) {
        older = TAILQ_PREV(job, job_queue, link);
        if (job->state != JOB_ENDED || output_is_wanted(&job->output))
            continue;

        footprint += output_footprint(&job->output);
        if (footprint > ENDED_OUTPUT_BUDGET)
            for (size_t i = 0; i < STREAM_COUNT; i++)
                window_shrink(&job->output.streams[i].window, ENDED_TAIL);
        /* Closing a pipe that is still in use would kill its writer. */
        if (++count > ENDED_MAX && !output_is_open(&job->output) && !sweep_is_running(&job->sweep))
            forget(table, job);
    }
}

void job_table_init(struct job_table *table, struct loop *loop)
{
    TAILQ_INIT(&table->all);
    timer_init(&table->tidy, loop, on_tidy);
}

void job_table_note_end(struct job_table *table, struct job *job)
{
    /* A long job that has just ended is not the first to be forgotten. */
    TAILQ_REMOVE(&table->all, job, link);
    TAILQ_INSERT_TAIL(&table->all, job, link);
    timer_start(&table->tidy, 0);
}

void job_table_drop_holds(struct job_table *table)
{
    struct job *job;

    TAILQ_FOREACH (job, &table->all, link)
        output_drop_hold(&job->output);
}

struct job *job_by_id(const struct job_table *table, const char *id)
{
    struct job *job;

    TAILQ_FOREACH (job, &table->all, link)
        if (text_equal(job->id, id))
            break;
    return job;
}

struct job *job_by_serial(const struct job_table *table, uint64_t serial)
{
    struct job *job;

    TAILQ_FOREACH (job, &table->all, link)
        if (job->tree.serial == serial)
            break;
    return job;
}

static struct job *best_match(const struct job_table *table, const Guest__Selector *selector)
{
    struct job *best = NULL;
    struct job *job;

    TAILQ_FOREACH (job, &table->all, link) {
        bool matches = selector->by_case == GUEST__SELECTOR__BY_PID
                           ? (uint32_t)job->leader.pid == selector->pid
                           : *job->tag && text_equal(job->tag, selector->tag);
        if (matches && (!best || best->state == JOB_ENDED || job->state != JOB_ENDED))
            best = job;
    }
    return best;
}

int job_fail_not_found(const Guest__Selector *selector, struct error *err)
{
    if (selector->by_case == GUEST__SELECTOR__BY_PID)
        return error_set(err, ERR_NOT_FOUND, "process with pid %u not found", selector->pid);
    if (selector->by_case == GUEST__SELECTOR__BY_TAG)
        return error_set(err, ERR_NOT_FOUND, "process with tag %s not found", selector->tag);
    return error_set(err, ERR_NOT_FOUND, "job %s not found", selector->id);
}

struct job *job_select(const struct job_table *table, const Guest__Selector *selector,
                       struct error *err)
{
    if (!selector || selector->by_case == GUEST__SELECTOR__BY__NOT_SET) {
        error_format(err, ERR_INVALID, "a job must be named by its id, pid or tag");
        return NULL;
    }

    struct job *job = selector->by_case == GUEST__SELECTOR__BY_ID ? job_by_id(table, selector->id)
                                                                  : best_match(table, selector);
    if (!job)
        job_fail_not_found(selector, err);
    return job;
}
