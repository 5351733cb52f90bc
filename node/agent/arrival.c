#include "agent/arrival.h"

#include "agent/tasks.h"
#include "base/text.h"
#include "base/thread.h"

static bool brings_sandbox(const Control__Order *order, const struct record *record)
{
    return order->arrival && order->arrival->status &&
           (record->state == CONTROL__STATE__STARTING || record->generation < order->generation);
}

/* The template or snapshot that an order reads, or "". */
static const char *input_of(const Control__Operation *operation)
{
    if (operation->kind_case == CONTROL__OPERATION__KIND_START)
        return operation->start->artifact_id;
    return operation->kind_case == CONTROL__OPERATION__KIND_ROLLBACK
               ? operation->rollback->artifact_id
               : "";
}

bool task_awaits_arrival(const struct task *task)
{
    const struct sandbox *sandbox = task->sandbox;
    return task->order &&
           (task->order->arrival || *sandbox->record.transit_from ||
            depot_must_fetch(sandbox->agent->depot, input_of(task->order->operation)));
}

int arrival_fetch(struct agent *agent, const char *region, const char *artifact_id, int cancel_fd,
                  Control__Reply *reply, struct arena *arena, struct error *err)
{
    char damaged_id[ARTIFACT_ID_SIZE] = "";
    bool is_missing = depot_must_fetch(agent->depot, artifact_id);
    /* What is wrong with a local copy, whatever reads it will say. */
    if (depot_fetch(agent->depot, region, artifact_id, cancel_fd, damaged_id, err) == 0 ||
        !is_missing)
        return 0;
    reply->damaged_id = arena_strdup(arena, damaged_id);
    err->code = err->code == ERR_CANCELLED ? err->code : ERR_UNAVAILABLE;
    return -1;
}

static int fetch(struct task *task, const char *artifact_id, struct error *err)
{
    const Control__Operation *operation = task->order->operation;
    bool is_start = operation->kind_case == CONTROL__OPERATION__KIND_START;
    return arrival_fetch(task->sandbox->agent, is_start ? operation->start->home_region : "",
                         artifact_id, task->cancel_fd, &task->call->reply, &task->call->arena, err);
}

static void renew_route(struct sandbox *sandbox)
{
    const struct record *record = &sandbox->record;
    WITH_LOCK(&sandbox->agent->lock);
    route_free(sandbox->route);
    sandbox->route = route_new(sandbox->agent->relay, record->id, record->generation);
    route_close(sandbox->route, sandbox->is_doomed ? ERR_GONE : record_refusal(record));
}

int task_take_arrival(struct task *task, struct error *err)
{
    struct sandbox *sandbox = task->sandbox;
    const struct record before = sandbox->record;
    if (!brings_sandbox(task->order, &before))
        return 0;
    if (before.state == CONTROL__STATE__ENDED)
        return error_set(err, ERR_UNAVAILABLE, "an earlier copy is still being removed");

    struct record *draft = &task->draft;
    *draft = record_of_arrival(task->order->arrival);
    draft->generation = task->order->generation;
    draft->revision = MAX(draft->revision, before.revision);
    if (!text_equal(draft->id, before.id) || !text_after(draft->image_id, PAUSE_IMAGE_PREFIX))
        return error_set(err, ERR_INVALID, "only a sandbox with a pause image can arrive");
    /* The scheduler had it fetched, but a restart of the agent may have swept it away since. */
    if (fetch(task, draft->image_id, err) < 0)
        return -1;
    if (task_commit(task, err) < 0)
        return error_set(err, ERR_UNAVAILABLE, "%s", err->message);

    /* What an earlier stay left here gives way, unless it is the very same image. */
    renew_route(sandbox);
    instance_destroy(sandbox_swap_instance(sandbox, NULL));
    if (!text_equal(before.image_id, draft->image_id))
        discard_image(sandbox->agent, before.image_id);
    return 0;
}

int task_make_ready(struct task *task, struct error *err)
{
    if (*task->draft.transit_from && task_land(task, err) < 0)
        return -1;
    return fetch(task, input_of(task->order->operation), err);
}
