#include "agent/transfers.h"

#include <sys/eventfd.h>
#include <sys/statvfs.h>
#include <utlist.h>

#include "agent/arrival.h"
#include "agent/figures.h"
#include "agent/inventory.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "build/builder.h"

/* Each moves a few parts at a time. What somebody waits for has workers of its own. */
#define BACKGROUND_WORKERS 2
#define URGENT_WORKERS 4

#define TRIM_EVERY_MS 60000
#define CROWDED_PERCENT_FREE 10
#define CROWDED_IDLE_MS 60000

struct transfers {
    struct agent *agent;
    struct workers *background, *urgent;
    int cancel_fd;
    struct job trim;

    pthread_mutex_t lock; /* guards the rest, and each transfer's `call` */
    struct transfer *open;
    int64_t next_trim;
};

struct transfer {
    struct job job;
    struct transfers *owner;
    struct workers *lane;
    struct arena arena;
    const Control__Transfer *order;
    struct call *call; /* the latest that asked for it; the scheduler has given up on any earlier */
    struct transfer *prev, *next;
};

static void transfer_free(struct transfer *transfer)
{
    arena_release(&transfer->arena);
    free(transfer);
}

/* ---- The work ---- */

static int upload(struct transfer *transfer, Control__Reply *reply, struct error *err)
{
    struct agent *agent = transfer->owner->agent;
    const Control__Transfer *order = transfer->order;
    bool overwrite = order->action == CONTROL__TRANSFER__ACTION__REPAIR;
    auto_artifact struct artifact *artifact =
        artifact_load(agent->folder->artifacts, order->artifact_id, err);
    if (!artifact ||
        depot_upload(agent->depot, artifact, overwrite, transfer->owner->cancel_fd, err) < 0)
        return -1;
    reply->artifact = inventory_artifact(artifact, &transfer->arena);
    return 0;
}

static int fetch(struct transfer *transfer, Control__Reply *reply, struct error *err)
{
    const struct transfers *owner = transfer->owner;
    return arrival_fetch(owner->agent, "", transfer->order->artifact_id, owner->cancel_fd, reply,
                         &transfer->arena, err);
}

static int erase(struct transfer *transfer, UNUSED Control__Reply *reply, struct error *err)
{
    const struct transfers *owner = transfer->owner;
    return depot_erase(owner->agent->depot, transfer->order->artifact_id, owner->cancel_fd, err);
}

static int (*const actions[])(struct transfer *, Control__Reply *, struct error *) = {
    [CONTROL__TRANSFER__ACTION__UPLOAD] = upload,
    [CONTROL__TRANSFER__ACTION__REPAIR] = upload,
    [CONTROL__TRANSFER__ACTION__FETCH] = fetch,
    [CONTROL__TRANSFER__ACTION__ERASE] = erase,
};

static struct call *close_transfer(struct transfer *transfer)
{
    WITH_LOCK(&transfer->owner->lock);
    DL_DELETE(transfer->owner->open, transfer);
    return transfer->call;
}

static void run_transfer(struct job *job)
{
    struct transfer *transfer = CONTAINER_OF(job, struct transfer, job);
    Control__Reply found = CONTROL__REPLY__INIT;
    struct error err;
    int result = actions[transfer->order->action](transfer, &found, &err);
    figures_note_transfer(transfer->order->action, result < 0 ? &err : NULL);

    struct call *call = close_transfer(transfer);
    const Control__Reply *kept = message_copy(&call->arena, &found.base);
    call->reply.artifact = kept->artifact;
    call->reply.damaged_id = kept->damaged_id;
    call_answer(call, result < 0 ? &err : NULL);
    transfer_free(transfer);
}

/* ---- Taking calls ---- */

static bool is_same(const Control__Transfer *a, const Control__Transfer *b)
{
    return a->action == b->action && text_equal(a->artifact_id, b->artifact_id);
}

static void queue(struct transfers *transfers, struct call *call)
{
    const Control__Transfer *order = call->request->transfer;
    struct workers *lane = order->is_urgent ? transfers->urgent : transfers->background;
    WITH_LOCK(&transfers->lock);
    struct transfer *transfer = transfers->open;
    while (transfer && !is_same(transfer->order, order))
        transfer = transfer->next;

    if (transfer) {
        call_answer(transfer->call, &(struct error){ ERR_TIMEOUT, "it is still under way" });
        transfer->call = call;
        if (lane == transfer->lane || !workers_withdraw(transfer->lane, &transfer->job))
            return;
    } else {
        transfer = xmalloc(sizeof *transfer);
        *transfer = (struct transfer){ { run_transfer }, transfers, .call = call };
        transfer->order = message_copy(&transfer->arena, &order->base);
        DL_APPEND(transfers->open, transfer);
    }
    transfer->lane = lane;
    workers_submit(lane, &transfer->job);
}

int transfers_handle(struct agent *agent, struct call *call, struct error *err)
{
    const Control__Transfer *order = call->request->transfer;
    if ((size_t)order->action >= ARRAY_LEN(actions))
        return error_set(err, ERR_UNSUPPORTED, "the node does not know this transfer");
    /* A resume at home must not queue behind a slow store. */
    if (order->action == CONTROL__TRANSFER__ACTION__FETCH &&
        !depot_must_fetch(agent->depot, order->artifact_id))
        call_answer(call, NULL);
    else
        queue(agent->transfers, call);
    return 0;
}

/* ---- Trimming ---- */

static bool is_in_use(const char *id, void *context)
{
    struct agent *agent = context;
    if (builder_is_busy(agent->builder)) /* a build may stand on any of them */
        return true;
    WITH_LOCK(&agent->lock);
    for (const struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next) {
        if (text_equal(sandbox->record.image_id, id) ||
            (sandbox->instance && text_equal(instance_template_id(sandbox->instance), id)))
            return true;
    }
    return false;
}

static bool is_crowded(const char *dir)
{
    struct statvfs disk;
    return statvfs(dir, &disk) == 0 && disk.f_bavail * 100 < disk.f_blocks * CROWDED_PERCENT_FREE;
}

static void run_trim(struct job *job)
{
    struct transfers *transfers = CONTAINER_OF(job, struct transfers, trim);
    struct agent *agent = transfers->agent;
    int64_t idle_ms = agent->config->fetched_idle_ms;
    if (is_crowded(agent->folder->path))
        idle_ms = MIN(idle_ms, CROWDED_IDLE_MS);

    struct error err;
    if (depot_trim(agent->depot, idle_ms, is_in_use, agent, &err) < 0)
        log_warn("trim fetched copies: %s", err.message);
    WITH_LOCK(&transfers->lock);
    transfers->next_trim = deadline_in(MIN(idle_ms, TRIM_EVERY_MS));
}

void transfers_tidy(struct transfers *transfers)
{
    WITH_LOCK(&transfers->lock);
    if (text_is_empty(transfers->agent->config->storage.url) ||
        deadline_left_ms(transfers->next_trim) != 0)
        return;
    transfers->next_trim = NO_DEADLINE;
    workers_submit(transfers->agent->lanes[LANE_RELEASE], &transfers->trim);
}

/* ---- Opening and closing ---- */

struct transfers *transfers_new(struct agent *agent, struct error *err)
{
    int cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cancel_fd < 0) {
        error_format_system(err, "set up transfers");
        return NULL;
    }
    struct transfers *transfers = xmalloc(sizeof *transfers);
    *transfers = (struct transfers){
        .agent = agent,
        .background = workers_new("transfer", BACKGROUND_WORKERS),
        .urgent = workers_new("urgent", URGENT_WORKERS),
        .cancel_fd = cancel_fd,
        .trim.run = run_trim,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return transfers;
}

void transfers_stop(struct transfers *transfers)
{
    if (!transfers)
        return;
    eventfd_write(transfers->cancel_fd, 1);
    workers_stop(transfers->background);
    workers_stop(transfers->urgent);
}

void transfers_free(struct transfers *transfers)
{
    if (!transfers)
        return;
    struct transfer *transfer, *next;
    DL_FOREACH_SAFE (transfers->open, transfer, next)
        transfer_free(transfer);
    workers_free(transfers->background);
    workers_free(transfers->urgent);
    fd_release(&transfers->cancel_fd);
    free(transfers);
}
