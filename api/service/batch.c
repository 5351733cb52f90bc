#include "service/batch.h"

#include "base/log.h"
#include "base/thread.h"

#define MAX_MEMBERS 32
#define MAX_WORKERS 4

static const struct field batch_fields[] = {
    { "executions", FIELD_RECORDS, offsetof(struct batch_args, executions),
      "Up to 32 programs, each as for a single execution.", .max = MAX_MEMBERS, .required = true,
      .members = execution_fields, .record_size = sizeof(struct execution_args) },
    { 0 },
};

const struct action batch_action = {
    "code.batch",
    "Run several programs, each in a sandbox of its own.",
    SCOPE_SANDBOX_CREATE,
    batch_fields,
    sizeof(struct batch_args),
};

struct batch {
    const struct call *call;
    const struct records *members;
    struct language_table table;
    struct execution *results;

    pthread_mutex_t lock; /* guards the rest */
    bool is_taken[MAX_MEMBERS];
    size_t worker_count; /* that still take members */
};

struct worker {
    struct batch *batch;
    struct arena arena; /* holds its results */
    pthread_t thread;
};

struct turn {
    size_t index;
    bool is_alone; /* no other member can be running */
};

/* False retires the worker. One that `steps_back` leaves the rest to the others, if there are any.
 */
static bool take_turn(struct batch *batch, bool steps_back, struct turn *turn)
{
    WITH_LOCK(&batch->lock);
    if (steps_back)
        batch->is_taken[turn->index] = false;
    turn->is_alone = batch->worker_count == 1;
    for (size_t i = 0; i < batch->members->count && (turn->is_alone || !steps_back); i++) {
        if (!batch->is_taken[i]) {
            batch->is_taken[i] = true;
            turn->index = i;
            return true;
        }
    }
    batch->worker_count--;
    return false;
}

static int run_member(struct batch *batch, size_t index, struct call *call, struct error *err)
{
    const struct record *member = &batch->members->items[index];
    if (member->fault)
        return error_set(err, ERR_INVALID, "%s", member->fault);
    if (call_sleep(call, 0, err) < 0) /* nobody waits for it any more */
        return -1;
    return execution_run(call, &batch->table, member->args, &batch->results[index], err);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct batch *batch = worker->batch;
    log_set_request(batch->call->request_id);

    bool steps_back = false;
    for (struct turn turn = { 0 }; take_turn(batch, steps_back, &turn);) {
        struct call call = call_branch(batch->call, &execution_action);
        call.arena = &worker->arena;
        struct error err;
        bool has_failed = run_member(batch, turn.index, &call, &err) < 0;
        /* The batch itself may be what fills the quota. */
        steps_back = has_failed && err.code == ERR_LIMIT && !turn.is_alone;
        if (!steps_back)
            call_finish(&call, has_failed ? &err : NULL);
        if (steps_back || !has_failed)
            continue;

        const struct execution_args *args = batch->members->items[turn.index].args;
        struct execution *result = &batch->results[turn.index];
        result->language = result->language ? result->language : args->language;
        result->exit_code = -1;
        result->message = arena_strdup(call.arena, err.message);
    }
    return NULL;
}

static void release_worker(void *worker)
{
    arena_release(&((struct worker *)worker)->arena);
}

int batch_run(struct call *call, const struct batch_args *args, struct execution **out,
              struct error *err)
{
    size_t count = args->executions.count;
    struct batch batch = {
        .call = call,
        .members = &args->executions,
        .results = ARENA_NEW(call->arena, struct execution, count),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .worker_count = 1,
    };
    if (execution_prepare(call, &batch.table, err) < 0 ||
        (count > 1 && call_spend(call, (int64_t)count - 1, err) < 0))
        return -1;

    /* This thread is the first worker, so the batch is done even if no other can start. */
    struct worker *workers = ARENA_NEW(call->arena, struct worker, MAX_WORKERS);
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        workers[i].batch = &batch;
        arena_defer(call->arena, release_worker, &workers[i]);
    }
    size_t started = 1;
    {
        WITH_LOCK(&batch.lock);
        while (started < MIN(count, MAX_WORKERS) &&
               pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
            batch.worker_count = ++started;
    }
    work(&workers[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);

    *out = batch.results;
    return 0;
}
