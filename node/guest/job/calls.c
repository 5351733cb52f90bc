#include "job/calls.h"

#include <signal.h>

#include "guest.h"
#include "job/plumbing.h"

int handle_start(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Start *start = request->start;
    struct job *job = job_by_id(&session->guest->jobs, start->id);

    if (!job)
        job = job_start(session->guest, start, err);
    if (!job)
        return -1;
    if (start->attach)
        return job_attach(job, session, &(Guest__Attach){ .follow = true }, err);

    session->reply.result_case = GUEST__REPLY__RESULT_JOB;
    session->reply.job = job_describe(job, &session->arena);
    return 0;
}

int handle_attach(struct session *session, const Guest__Request *request, struct error *err)
{
    struct job *job = job_select(&session->guest->jobs, request->attach->job, err);

    return job ? job_attach(job, session, request->attach, err) : -1;
}

int handle_input(struct session *session, const Guest__Request *request, struct error *err)
{
    struct job *job = job_select(&session->guest->jobs, request->input->job, err);

    if (!job)
        return -1;
    if (job->terminal && request->input->close)
        return error_set(err, ERR_INVALID, "a terminal's input cannot be closed: send Ctrl-D");
    return input_accept(&job->input, session, request->input, err);
}

int handle_signal(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Signal *signal = request->signal;
    struct job *job = job_select(&session->guest->jobs, signal->job, err);

    if (!job)
        return -1;
    if (job->state == JOB_ENDED && signal->job->by_case != GUEST__SELECTOR__BY_ID)
        return job_fail_not_found(signal->job, err);
    if (signal->number == 0 || signal->number >= NSIG)
        return error_set(err, ERR_INVALID, "%u is not a signal", signal->number);

    if (signal->number == SIGKILL) {
        job_kill(job, GUEST__CAUSE__SIGNALED, "");
        session_wait(session, &job->killers);
    } else {
        tree_signal(&job->tree, (int)signal->number);
    }
    return 0;
}

int handle_resize(struct session *session, const Guest__Request *request, struct error *err)
{
    struct job *job = job_select(&session->guest->jobs, request->resize->job, err);

    if (!job)
        return -1;
    if (!job->terminal)
        return error_set(err, ERR_INVALID, "the command has no terminal");
    if (job->input.pipe.fd < 0)
        return error_set(err, ERR_CONFLICT, "the command's terminal is closed");
    return terminal_resize(job->input.pipe.fd, request->resize->size, err);
}

static int compare_starts(const void *a, const void *b)
{
    return (*(struct job *const *)a)->tree.serial < (*(struct job *const *)b)->tree.serial ? -1 : 1;
}

int handle_list_jobs(struct session *session, const Guest__Request *request,
                     UNUSED struct error *err)
{
    struct job_table *table = &session->guest->jobs;
    size_t count = 0;
    struct job *job;

    TAILQ_FOREACH (job, &table->all, link)
        count++;
    struct job **listed = ARENA_NEW(&session->arena, struct job *, count);
    count = 0;
    TAILQ_FOREACH (job, &table->all, link)
        if (job->state != JOB_ENDED || request->list_jobs->include_ended)
            listed[count++] = job;
    qsort(listed, count, sizeof(struct job *), compare_starts);

    for (size_t i = 0; i < count; i++) {
        Guest__Reply reply = GUEST__REPLY__INIT;

        reply.result_case = GUEST__REPLY__RESULT_JOB;
        reply.job = job_describe(listed[i], &session->arena);
        reply.job->command = listed[i]->command;
        session_send(session, &reply);
    }
    return 0;
}
