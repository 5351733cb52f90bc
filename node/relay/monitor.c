/* Samples running sandboxes, and reports those that run into a limit. */
#include <utlist.h>

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "relay/dialogue.h"
#include "relay/internal.h"

/* Soon, but out of the way of the sandbox's first command. */
#define FIRST_SAMPLE_MS 500
/* CPU time is counted too coarsely for a shorter span. */
#define MIN_CPU_SPAN_MS 200
#define MAX_NOTICES_PER_REPLY 8
#define REPORTS_AT_ONCE 20
#define REPORT_EVERY_S 15
/* A file system keeps some of its disk for itself, so only the guest can tell when it is full. */
#define DISK_ASK_SHARE 0.5
#define DISK_FULL_SHARE 0.9
#define DISK_RELIEVED_SHARE 0.8

struct reading {
    struct instance_usage usage;
    struct resources resources;
    bool is_virtual_machine;
};

static void report(struct route *route, const char *kind, const char *message)
{
    const struct relay_config *config = &route->relay->config;
    const struct rate seconds = { 1, REPORTS_AT_ONCE * REPORT_EVERY_S };
    bool may_speak = bucket_take(&route->reports, seconds, REPORT_EVERY_S, clock_steady_ms());
    if (may_speak || !route->is_muted)
        config->on_limit(config->context, route->sandbox_id, kind,
                         may_speak ? message : "limits are hit too often for each to be listed");
    route->is_muted = !may_speak;
}

/* Fails if the instance that the meter describes is no longer the route's. */
static bool read_instance(struct route *route, struct reading *out)
{
    WITH_LOCK(&route->relay->lock);
    if (!route->instance || route->epoch != route->monitored_epoch)
        return false;

    struct error err;
    if (instance_measure(route->instance, &out->usage, &err) < 0) {
        log_debug("measure sandbox %s: %s", route->sandbox_id, err.message);
        return false;
    }
    out->resources = *instance_resources(route->instance);
    out->is_virtual_machine = instance_runtime(route->instance)->virtual_machine;
    return true;
}

static void advance_meter(struct route *route, const struct reading *reading)
{
    struct meter *meter = &route->meter;
    int64_t now = clock_steady_ms(), span_ms = now - meter->measured_ms;
    if (span_ms < MIN_CPU_SPAN_MS)
        return;

    if (reading->usage.oom_kills > meter->usage.oom_kills)
        report(route, "oom", "a process was killed because the sandbox ran out of memory");
    if (reading->usage.refused_forks > meter->usage.refused_forks)
        report(route, "process_limit", "a new process was refused at the sandbox's process limit");

    double busy_ms = ((double)reading->usage.cpu_us - (double)meter->usage.cpu_us) / 1000;
    double percent = 100 * busy_ms / ((double)span_ms * MAX(reading->resources.cpu_count, 1));
    meter->cpu_percent = MAX(0, MIN(percent, 100));
    meter->usage = reading->usage;
    meter->measured_ms = now;
}

static void prefer_inside_view(struct sample *sample, const struct sample *inside)
{
    if (inside->disk_total == 0)
        return;
    sample->memory_used = inside->memory_used;
    sample->memory_cache = inside->memory_cache;
    sample->disk_used = inside->disk_used;
}

static struct sample take_sample(struct route *route, const struct reading *reading)
{
    advance_meter(route, reading);
    struct sample sample = {
        .time_ms = clock_unix_ms(),
        .cpu_percent = route->meter.cpu_percent,
        .memory_used = reading->usage.memory_bytes,
        .gpus = reading->usage.gpus,
        .disk_used = reading->usage.disk_bytes,
        .disk_total = reading->resources.disk_mib * MIB,
    };
    prefer_inside_view(&sample, &route->meter.inside);
    /* The host counts the runtime's overhead, and a guest may claim anything. */
    sample.memory_used = MIN(sample.memory_used, reading->resources.memory_mib * MIB);
    sample.memory_cache = MIN(sample.memory_cache, reading->resources.memory_mib * MIB);
    sample.disk_used = MIN(sample.disk_used, sample.disk_total);
    return sample;
}

static double share_of(uint64_t used, uint64_t total)
{
    return (double)used / (double)MAX(total, 1);
}

static void check_disk(struct route *route, double share)
{
    if (share < DISK_RELIEVED_SHARE)
        route->meter.disk_was_full = false;
    if (share < DISK_FULL_SHARE || route->meter.disk_was_full)
        return;
    route->meter.disk_was_full = true;
    report(route, "disk_full", "the sandbox's disk is full or nearly so");
}

static void record_sample(struct route *route)
{
    struct reading reading;
    if (!read_instance(route, &reading))
        return;
    struct sample sample = take_sample(route, &reading);
    samples_add(&route->samples, &sample);

    bool may_be_full = share_of(sample.disk_used, sample.disk_total) >= DISK_ASK_SHARE;
    route->meter.disk_was_full &= may_be_full;
    probe_ask(route, reading.is_virtual_machine || may_be_full);
}

int64_t monitor_run(struct relay *relay)
{
    struct route *route = relay->monitored;
    if (!route)
        return NO_DEADLINE;
    /* One at a time, so that streams get their turn in between. */
    if (route->sample_due <= clock_steady_ms()) {
        record_sample(route);
        route->sample_due = deadline_in(SAMPLE_INTERVAL_MS);
        DL_DELETE(relay->monitored, route);
        DL_APPEND(relay->monitored, route);
    }
    return relay->monitored->sample_due;
}

/* Points the meter at the route's instance. Returns whether the route has changed instances. */
static bool follow_instance(struct route *route, bool *is_running)
{
    WITH_LOCK(&route->relay->lock);
    if (route->epoch == route->monitored_epoch)
        return false;
    route->monitored_epoch = route->epoch;
    *is_running = route->instance != NULL;

    struct meter *meter = &route->meter;
    if (route->instance && !text_equal(meter->instance_id, instance_id(route->instance))) {
        *meter = (struct meter){ 0 };
        text_copy(meter->instance_id, sizeof meter->instance_id, instance_id(route->instance));
    }
    return true;
}

static void schedule_first_sample(struct route *route)
{
    route->sample_due = deadline_in(FIRST_SAMPLE_MS);
    struct route *later = route->relay->monitored;
    while (later && later->sample_due <= route->sample_due)
        later = later->next;
    DL_PREPEND_ELEM(route->relay->monitored, later, route);
}

void monitor_follow_route(struct route *route)
{
    bool is_running;
    if (!follow_instance(route, &is_running))
        return;
    probe_end(route);
    if (route->sample_due != 0)
        DL_DELETE(route->relay->monitored, route);
    route->sample_due = 0;
    if (!is_running)
        return;

    struct reading baseline;
    if (read_instance(route, &baseline))
        route->meter.usage = baseline.usage;
    route->meter.measured_ms = clock_steady_ms();
    schedule_first_sample(route);
}

static Stream__Sample *describe(const struct sample *sample, struct arena *arena)
{
    Stream__Sample *out = MESSAGE_NEW(arena, stream__sample);
    out->time_ms = sample->time_ms;
    out->cpu_percent = sample->cpu_percent;
    out->memory_used = sample->memory_used;
    out->memory_cache = sample->memory_cache;
    out->disk_used = sample->disk_used;
    out->disk_total = sample->disk_total;
    out->gpu_percent = sample->gpus.busy_percent;
    out->gpu_memory_used = sample->gpus.memory_used;
    out->gpu_memory_total = sample->gpus.memory_total;
    return out;
}

void monitor_report(struct route *route, Stream__Opened *opened, struct arena *arena)
{
    opened->instance_id = route->meter.instance_id;
    opened->samples = ARENA_NEW(arena, Stream__Sample *, route->samples.count + 1);
    for (size_t i = 0; i < route->samples.count; i++)
        opened->samples[opened->n_samples++] = describe(samples_at(&route->samples, i), arena);

    struct reading reading;
    if (read_instance(route, &reading)) {
        struct sample fresh = take_sample(route, &reading);
        opened->samples[opened->n_samples++] = describe(&fresh, arena);
    }
}

void monitor_take_usage(struct route *route, const Guest__Usage *usage)
{
    check_disk(route, share_of(usage->disk_used, usage->disk_total));
    struct reading reading;
    if (!read_instance(route, &reading) || !reading.is_virtual_machine)
        return;

    route->meter.inside = (struct sample){
        .memory_used = usage->memory_used,
        .memory_cache = usage->memory_cache,
        .disk_used = usage->disk_used,
        .disk_total = usage->disk_total,
    };
    /* The question went out with the newest sample, which the answer now completes. */
    *samples_at(&route->samples, route->samples.count - 1) = take_sample(route, &reading);
}

void monitor_take_notices(struct route *route, const Guest__NoticeList *list)
{
    for (size_t i = 0; i < MIN(list->n_notices, MAX_NOTICES_PER_REPLY); i++) {
        const Guest__Notice *notice = list->notices[i];
        route->meter.last_notice = MAX(route->meter.last_notice, notice->number);
        report(route, notice->cause == GUEST__CAUSE__PROCESS_LIMIT ? "process_limit" : "oom",
               guest_words(notice->message).text);
    }
}
