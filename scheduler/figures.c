#include "figures.h"

#include <inttypes.h>

#include "metrics/metric.h"
#include "wire/operation.h"

/* Ten times the lease: by then the region has long been without this leader. */
#define STUCK_ROUND_S 30

static const struct family leader = { METRIC_GAUGE,
                                      "paddock_scheduler_leader",
                                      "1 while it leads, 0 while it stands by.",
                                      { "region" } };
static struct metric terms = { { METRIC_COUNTER, "paddock_scheduler_terms_total",
                                 "How often it has taken the lead." } };
static struct metric rounds = { { METRIC_HISTOGRAM, "paddock_scheduler_round_duration_seconds",
                                  "How long its transactions take." } };
static struct metric operations = { { METRIC_COUNTER,
                                      "paddock_scheduler_operations_total",
                                      "Operations that are done.",
                                      { "kind", "outcome" } } };
static struct metric durations = { { METRIC_HISTOGRAM,
                                     "paddock_scheduler_operation_duration_seconds",
                                     "From the request for an operation to its success.",
                                     { "kind" } } };
static struct metric retries = { { METRIC_COUNTER,
                                   "paddock_scheduler_retries_total",
                                   "Orders that had to be sent again.",
                                   { "cause" } } };
static struct metric losses = {
    { METRIC_COUNTER, "paddock_scheduler_sandboxes_lost_total",
      "Sandboxes given up because their node was gone, or had no record of them." }
};

static atomic_bool is_connected, is_leading;
static _Atomic int64_t round_began_us; /* 0 between rounds */

static void expose(void *region, struct buffer *out)
{
    static const struct metric *const all[] = { &terms,     &rounds,  &operations,
                                                &durations, &retries, &losses };
    expose_family(out, &leader);
    expose_sample(out, &leader, LABELS(region), is_leading);
    expose_gauge(out, "paddock_scheduler_database_up", "1 while it can use the database.",
                 is_connected);
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        metric_expose(out, all[i]);
}

/* To wait for the database, or for a migration, is no fault that a restart would mend. */
static int check_health(UNUSED void *region, struct error *err)
{
    int64_t began_us = round_began_us;
    int64_t lasted_s = began_us ? (metric_clock_us() - began_us) / 1000000 : 0;
    if (lasted_s >= STUCK_ROUND_S)
        return error_set(err, ERR_TIMEOUT, "a round has been stuck for %" PRId64 " s", lasted_s);
    return 0;
}

struct endpoint_source figures_begin(const char *region)
{
    metric_add(&terms, NO_LABELS, 0);
    metric_add(&losses, NO_LABELS, 0);
    metric_add(&retries, LABELS("refused"), 0);
    metric_add(&retries, LABELS("unanswered"), 0);
    metric_add(&operations, LABELS("start", error_form(ERR_UNAVAILABLE)->name), 0);
    return (struct endpoint_source){ expose, check_health, (void *)region };
}

void figures_note_standing(bool has_database, bool is_leader)
{
    is_connected = has_database;
    is_leading = is_leader;
}

void figures_note_term(void)
{
    metric_add(&terms, NO_LABELS, 1);
}

void figures_begin_round(void)
{
    round_began_us = metric_clock_us();
}

void figures_end_round(void)
{
    metric_observe_us(&rounds, NO_LABELS, metric_clock_us() - atomic_exchange(&round_began_us, 0));
}

void figures_note_operation(const Control__Operation *operation, const struct error *failure,
                            int64_t age_ms)
{
    const char *kind = operation_name(operation);
    metric_add(&operations, LABELS(kind, failure ? error_form(failure->code)->name : "ok"), 1);
    if (!failure)
        metric_observe_us(&durations, LABELS(kind), age_ms * 1000);
}

void figures_note_retry(bool was_refused)
{
    metric_add(&retries, LABELS(was_refused ? "refused" : "unanswered"), 1);
}

void figures_note_loss(void)
{
    metric_add(&losses, NO_LABELS, 1);
}
