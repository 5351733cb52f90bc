#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/text.h"
#include "file/path.h"
#include "guest.h"
#include "job/plumbing.h"

enum {
    ID_MAX = 128,
    TAG_MAX = 1024,
    SIGNAL_EXIT_BASE = 128,
    /*
     * When a command exits and its pipes stay open, either a helper such as `> >(tee log)` is about
     * to finish or a server was left running. Output counts until it pauses, but not for long.
     */
    LINGER_QUIET_MS = 50,
    LINGER_MAX_MS = 500,
};

static void end(struct job *job)
{
    timer_stop(&job->linger);
    output_seal(&job->output);
    if (job->terminal) /* hangs up on whatever still uses it, as any terminal would */
        source_close(&job->output.streams[GUEST__STREAM__STDOUT].pipe);

    job->state = JOB_ENDED;
    job->exit.output_open = output_is_open(&job->output);
    job->command = NULL;
    arena_release(&job->arena);
    job_table_note_end(&job->guest->jobs, job);
}

/* Moves on as far as it can. A killed job ends only once its ports and locks are free. */
static void settle(struct job *job)
{
    if (job->state == JOB_RUNNING || sweep_is_running(&job->sweep))
        return;
    if (job->state == JOB_EXITED && !(job->linger.armed && output_is_open(&job->output)))
        end(job);
    if (job->state == JOB_ENDED)
        session_finish_all(&job->killers, NULL);
}

static void linger(struct job *job)
{
    job->lingered_at = output_size(&job->output);
    timer_start(&job->linger, LINGER_QUIET_MS);
}

static void on_linger_over(struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, linger);

    if (output_size(&job->output) > job->lingered_at && clock_steady_ms() < job->linger_until)
        linger(job);
    settle(job);
}

static void on_stream_closed(struct output *output)
{
    settle(CONTAINER_OF(output, struct job, output));
}

static void on_swept(struct sweep *sweep)
{
    struct job *job = CONTAINER_OF(sweep, struct job, sweep);

    if (sweep->survivors > 0) {
        struct error err;
        error_format(&err, ERR_TIMEOUT, "%zu killed processes are stuck in the kernel",
                     sweep->survivors);
        session_finish_all(&job->killers, &err);
    }
    settle(job);
}

static void on_leader_exit(struct child *child, int status)
{
    struct job *job = CONTAINER_OF(child, struct job, leader);
    Guest__Exit *exit = &job->exit;

    exit->signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    exit->code = exit->signal ? SIGNAL_EXIT_BASE + exit->signal : (uint32_t)WEXITSTATUS(status);
    exit->time_ms = clock_unix_ms();
    /* A shell passes a child's SIGKILL on as this code. */
    if (exit->cause == GUEST__CAUSE__EXITED && exit->code == SIGNAL_EXIT_BASE + SIGKILL)
        monitor_explain_kill(&job->guest->monitor, job);
    if (exit->cause == GUEST__CAUSE__EXITED && exit->signal)
        exit->cause = GUEST__CAUSE__SIGNALED;

    job->state = JOB_EXITED;
    job->tree.leader = 0;
    timer_stop(&job->timeout);
    input_shut(&job->input);
    job->linger_until = deadline_in(LINGER_MAX_MS);
    linger(job);
    settle(job);
}

void job_kill(struct job *job, Guest__Cause cause, const char *detail)
{
    if (job->state != JOB_ENDED && job->exit.cause == GUEST__CAUSE__EXITED &&
        (job->state == JOB_RUNNING || cause != GUEST__CAUSE__SIGNALED)) {
        job->exit.cause = cause;
        job->exit.detail = job->detail = xstrdup(detail);
    }
    if (!sweep_is_running(&job->sweep))
        sweep_start(&job->sweep, &job->tree);
}

static void on_timeout(struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, timeout);
    auto_free char *detail = xasprintf("The command was killed at its timeout of %.10g s.",
                                       (double)job->timeout_ms / 1000);

    job_kill(job, GUEST__CAUSE__TIMED_OUT, detail);
}

static Guest__Command *command_of(const Guest__Start *start, struct arena *arena)
{
    Guest__Command command = GUEST__COMMAND__INIT;

    command.n_argv = start->n_argv;
    command.argv = start->argv;
    command.n_env = start->n_env;
    command.env = start->env;
    command.user = start->user;
    command.cwd = start->cwd;
    return message_copy(arena, &command.base);
}

/* A user whose home is missing can still run commands. */
static int open_folder(const char *cwd, const struct account *account, struct arena *arena,
                       int *out, struct error *err)
{
    const char *path = path_resolve(cwd, account, arena);
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

    *out = open(path, flags);
    if (*out < 0 && !*cwd)
        *out = open("/", flags);
    if (*out >= 0)
        return 0;
    if (errno == ENOENT)
        return error_set(err, ERR_INVALID, "cwd '%s' does not exist", path);
    return error_set(err, ERR_INVALID, "cwd '%s': %m", path);
}

static int launch(struct job *job, const Guest__Start *start, struct plumbing *plumbing,
                  struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct accounts accounts = accounts_load(&arena);
    struct account account;
    auto_fd int folder = -1;

    if (account_find(&accounts, start->user, &account, err) < 0)
        return -1;
    struct environment environment = environment_of(&account, &arena);
    if (environment_add(&environment, start->base_env, start->n_base_env, err) < 0 ||
        environment_add(&environment, start->env, start->n_env, err) < 0 ||
        open_folder(start->cwd, &account, &arena, &folder, err) < 0 ||
        plumbing_open(plumbing, start, &account, err) < 0)
        return -1;

    struct spawn spawn = {
        .argv = start->argv,
        .argc = start->n_argv,
        .account = &account,
        .environment = &environment,
        .folder = folder,
        .terminal = start->terminal != NULL,
        .serial = job->tree.serial,
    };
    memcpy(spawn.stdio, plumbing->theirs, sizeof(spawn.stdio));
    return child_spawn(&job->guest->children, &job->leader, &spawn, err);
}

static void adopt(struct job *job, const Guest__Start *start, struct plumbing *plumbing)
{
    struct loop *loop = &job->guest->loop;
    int output[STREAM_COUNT] = { fd_take(&plumbing->output[0]), fd_take(&plumbing->output[1]) };

    job->id = xstrdup(start->id);
    job->tag = xstrdup(start->tag);
    job->terminal = start->terminal != NULL;
    job->started_ms = clock_unix_ms();
    job->command = command_of(start, &job->arena);
    job->tree.leader = job->leader.pid;
    guest__exit__init(&job->exit);

    input_init(&job->input, loop, fd_take(&plumbing->input));
    output_init(&job->output, loop, output, on_stream_closed);
    sweep_init(&job->sweep, loop, on_swept);
    timer_init(&job->linger, loop, on_linger_over);
    timer_init(&job->timeout, loop, on_timeout);
    job->timeout_ms = MIN(start->timeout_ms, INT64_MAX / 2);
    if (job->timeout_ms > 0)
        timer_start(&job->timeout, (int64_t)job->timeout_ms);
}

struct job *job_start(struct guest *guest, const Guest__Start *start, struct error *err)
{
    auto_plumbing struct plumbing plumbing = PLUMBING_EMPTY;

    if (!*start->id || strlen(start->id) > ID_MAX || strlen(start->tag) > TAG_MAX) {
        error_format(err, ERR_INVALID, "a job needs an id of up to %d bytes and a tag of up to %d",
                     ID_MAX, TAG_MAX);
        return NULL;
    }

    struct job *job = xcalloc(1, sizeof(*job));
    job->guest = guest;
    job->leader.exited = on_leader_exit;
    job->tree.serial = ++guest->jobs.last_serial;
    job->kernel_kills = monitor_kernel_kills();
    if (launch(job, start, &plumbing, err) < 0) {
        free(job);
        return NULL;
    }
    adopt(job, start, &plumbing);
    TAILQ_INSERT_TAIL(&guest->jobs.all, job, link);
    monitor_wake(&guest->monitor);
    return job;
}

Guest__Job *job_describe(struct job *job, struct arena *arena)
{
    Guest__Job *described = MESSAGE_NEW(arena, guest__job);

    described->id = job->id;
    described->pid = (uint32_t)job->leader.pid;
    described->tag = job->tag;
    described->terminal = job->terminal;
    described->started_ms = job->started_ms;
    described->stdout_size = job->output.streams[GUEST__STREAM__STDOUT].window.end;
    described->stderr_size = job->output.streams[GUEST__STREAM__STDERR].window.end;
    described->exit = job->state == JOB_ENDED ? &job->exit : NULL;
    return described;
}
