/* The tool that shows what the bound sandbox has used. */
#include "service/metrics.h"

#include "mcp/bound/tools.h"

#define MAX_POINTS 120

struct series_args {
    struct maybe_int from_ms, to_ms, step_s;
};

#define AT(member) offsetof(struct series_args, member)

static const struct field fields[] = {
    { "from", FIELD_TIME, AT(from_ms), "RFC 3339 or Unix seconds; by default all that is kept." },
    { "to", FIELD_TIME, AT(to_ms), "The same; by default now." },
    { "step", FIELD_SECONDS, AT(step_s), "The least seconds between two points.",
      .max = MAX_TIMER_S },
    { 0 },
};

static const struct shape series_shape[] = {
    { "metric", SHAPE_TEXT },
    { "unit", SHAPE_TEXT },
    { "points", SHAPE_OBJECT, REPEATED,
      (const struct shape[]){ { "time", SHAPE_TEXT }, { "value", SHAPE_NUMBER }, { 0 } } },
    { 0 },
};

static void add_point(json_t *points, const Stream__Sample *sample, json_t *value)
{
    json_array_append_new(
        points, json_pack("{so so}", "time", json_of_time(sample->time_ms), "value", value));
}

static json_t *view_series(const char *metric, const char *unit, json_t *points)
{
    return json_pack("{ss ss so}", "metric", metric, "unit", unit, "points", points);
}

static json_t *view_metrics(const struct metrics *metrics, int64_t step_ms)
{
    json_t *cpu = json_array(), *memory = json_array(), *disk = json_array();
    const Stream__Sample *const *samples = metrics->samples;
    if (metrics->count > MAX_POINTS)
        step_ms =
            MAX(step_ms, (samples[metrics->count - 1]->time_ms - samples[0]->time_ms) / MAX_POINTS);

    int64_t due_ms = 0;
    for (size_t i = 0; i < metrics->count; i++) {
        if (samples[i]->time_ms < due_ms && i + 1 < metrics->count)
            continue;
        due_ms = samples[i]->time_ms + step_ms;
        add_point(cpu, samples[i], json_real(samples[i]->cpu_percent));
        add_point(memory, samples[i], json_integer((json_int_t)samples[i]->memory_used));
        add_point(disk, samples[i], json_integer((json_int_t)samples[i]->disk_used));
    }
    return json_pack("{s[ooo]}", "series", view_series("cpu", "percent", cpu),
                     view_series("memory", "bytes", memory), view_series("disk", "bytes", disk));
}

static json_t *run(struct call *call, void *untyped, struct error *err)
{
    const struct series_args *args = untyped;
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0)
        return NULL;
    struct metrics_args range = {
        sandbox.id,
        { args->from_ms.set, args->from_ms.value / 1000 },
        { args->to_ms.set, args->to_ms.value / 1000 },
    };
    struct metrics metrics;
    if (sandbox_metrics(call, &range, &metrics, err) < 0)
        return NULL;
    return view_metrics(&metrics, 1000 * args->step_s.value);
}

const struct tool bound_metrics_tool = {
    .name = "get_sandbox_metrics",
    .title = "Show the sandbox's usage",
    .description =
        "Return the sandbox's use of CPU, memory and disk over time, thinned to about 120 points "
        "each. The last point is the latest.",
    .hints = READ_ONLY,
    .action = &sandbox_metrics_action,
    .fields = fields,
    .args_size = sizeof(struct series_args),
    .result = (const struct shape[]){ { "series", SHAPE_OBJECT, REPEATED, series_shape }, { 0 } },
    .run = run,
};
