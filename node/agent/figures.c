#include "agent/figures.h"

#include <sys/statvfs.h>
#include <time.h>

#include "base/thread.h"
#include "metrics/metric.h"
#include "wire/operation.h"

#define STUCK_LOCK_S 5

static struct metric orders = { { METRIC_COUNTER,
                                  "paddock_node_orders_total",
                                  "Orders that it has carried out.",
                                  { "kind", "outcome" } } };
static struct metric durations = {
    { METRIC_HISTOGRAM,
      "paddock_node_order_duration_seconds",
      "How long those took that succeeded, without their wait for a worker.",
      { "kind" } }
};
static struct metric transfers = { { METRIC_COUNTER,
                                     "paddock_node_transfers_total",
                                     "Uploads, fetches and erasures in the object store.",
                                     { "action", "outcome" } } };
static struct metric starts = { { METRIC_COUNTER,
                                  "paddock_node_starts_total",
                                  "New sandboxes, by whether the pool had one.",
                                  { "runtime", "machine" } } };
static struct metric ends = {
    { METRIC_COUNTER, "paddock_node_ends_total", "Sandboxes that have ended here.", { "reason" } }
};
static struct metric limits = { { METRIC_COUNTER,
                                  "paddock_node_limits_hit_total",
                                  "Reports that a sandbox ran into a limit or its egress policy.",
                                  { "kind" } } };

static _Atomic int64_t scheduler_heard_us;

static const char *outcome_of(const struct error *failure)
{
    return failure ? error_form(failure->code)->name : "ok";
}

void figures_note_order(const Control__Operation *operation, const struct error *failure,
                        int64_t duration_us)
{
    const char *kind = operation_name(operation);
    metric_add(&orders, LABELS(kind, outcome_of(failure)), 1);
    if (!failure)
        metric_observe_us(&durations, LABELS(kind), duration_us);
}

void figures_note_transfer(Control__Transfer__Action action, const struct error *failure)
{
    const char *name = action == CONTROL__TRANSFER__ACTION__FETCH   ? "fetch"
                       : action == CONTROL__TRANSFER__ACTION__ERASE ? "erase"
                                                                    : "upload";
    metric_add(&transfers, LABELS(name, outcome_of(failure)), 1);
}

void figures_note_start(const struct record *record)
{
    metric_add(&starts, LABELS(record->runtime, record->was_warm ? "warm" : "cold"), 1);
}

void figures_note_end(const char *reason)
{
    metric_add(&ends, LABELS(reason), 1);
}

void figures_note_limit(const char *kind)
{
    metric_add(&limits, LABELS(kind), 1);
}

void figures_note_scheduler(void)
{
    scheduler_heard_us = metric_clock_us();
}

static void expose_sandboxes(struct buffer *out, struct agent *agent)
{
    static const struct family sandboxes = {
        METRIC_GAUGE, "paddock_node_sandboxes", "Sandboxes that it has.", { "state" }
    };
    static const char *const states[] = {
        [CONTROL__STATE__STARTING] = "starting",
        [CONTROL__STATE__RUNNING] = "running",
        [CONTROL__STATE__PAUSED] = "paused",
    };
    double counts[ARRAY_LEN(states)] = { 0 };
    pthread_mutex_lock(&agent->lock);
    for (const struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        if ((size_t)sandbox->record.state < ARRAY_LEN(states))
            counts[sandbox->record.state]++;
    pthread_mutex_unlock(&agent->lock);

    expose_family(out, &sandboxes);
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        expose_sample(out, &sandboxes, LABELS(states[i]), counts[i]);
}

static void expose_lanes(struct buffer *out, struct agent *agent)
{
    static const struct family waiting = {
        METRIC_GAUGE, "paddock_node_waiting_tasks", "Tasks that wait for a worker.", { "lane" }
    };
    expose_family(out, &waiting);
    for (size_t i = 0; i < LANE_COUNT; i++)
        expose_sample(out, &waiting, LABELS(workers_name(agent->lanes[i])),
                      (double)workers_backlog(agent->lanes[i]));
}

static void expose_disk(struct buffer *out, const struct agent *agent)
{
    struct statvfs disk;
    if (fstatvfs(agent->folder->dir, &disk) < 0)
        return;
    expose_gauge(out, "paddock_node_disk_size_bytes", "The size of the file system of its --dir.",
                 (double)disk.f_blocks * (double)disk.f_frsize);
    expose_gauge(out, "paddock_node_disk_free_bytes", "What is free of that.",
                 (double)disk.f_bavail * (double)disk.f_frsize);
}

static void expose(void *context, struct buffer *out)
{
    static const struct metric *const all[] = { &orders, &durations, &transfers,
                                                &starts, &ends,      &limits };
    struct agent *agent = context;
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        metric_expose(out, all[i]);
    expose_sandboxes(out, agent);
    expose_lanes(out, agent);
    expose_disk(out, agent);
    relay_expose(out);
    expose_gauge(out, "paddock_node_pool_machines", "Machines that wait in the warm pool.",
                 (double)pool_count(agent->pool));
    expose_gauge(out, "paddock_node_journal_entries",
                 "What it has to report, and no scheduler has committed yet.",
                 (double)journal_backlog(agent->folder->journal));
    expose_gauge(out, "paddock_node_scheduler_silence_seconds",
                 "Since a scheduler last called, or else since it started.",
                 (double)(metric_clock_us() - scheduler_heard_us) / 1e6);
}

/* Only a deadlock or a hung disk holds this lock for long. No order or timer gets anywhere then. */
static int check_health(void *context, struct error *err)
{
    struct agent *agent = context;
    const struct timespec deadline = { time(NULL) + STUCK_LOCK_S };
    if (pthread_mutex_timedlock(&agent->lock, &deadline) != 0)
        return error_set(err, ERR_TIMEOUT, "the agent is stuck");
    pthread_mutex_unlock(&agent->lock);
    return 0;
}

struct endpoint_source figures_source(struct agent *agent)
{
    static const char *const limit_kinds[] = { "oom", "process_limit", "disk_full",
                                               "egress_denied" };
    static const char *const mishaps[] = { "crashed", "failed", "oom" };
    for (size_t i = 0; i < ARRAY_LEN(mishaps); i++)
        metric_add(&ends, LABELS(mishaps[i]), 0);
    for (size_t i = 0; i < ARRAY_LEN(limit_kinds); i++)
        metric_add(&limits, LABELS(limit_kinds[i]), 0);
    figures_note_scheduler();
    return (struct endpoint_source){ expose, check_health, agent };
}
