/* Tools that show what sandboxes did and use. */
#include "base/clock.h"
#include "base/text.h"
#include "mcp/named/tools.h"
#include "service/logs.h"
#include "service/metrics.h"

#define USUAL_TAIL 100

struct tail_args {
    const char *sandbox_id;
    struct maybe_int tail;
    const char *since;
};

static const struct field logs_fields[] = {
    NAMED_FIELD(struct tail_args, true),
    { "tail", FIELD_INT, offsetof(struct tail_args, tail),
      "How many of the last lines; 100 by default.", .min = 1, .max = MAX_LOG_LINES },
    { "since", FIELD_TEXT, offsetof(struct tail_args, since),
      "Only lines of this last while, such as 5m, 1h or 2d." },
    { 0 },
};

static const struct shape logs_shape[] = {
    { "logs", SHAPE_TEXT },
    { "lines", SHAPE_INT },
    { "truncated", SHAPE_BOOL },
    { 0 },
};

static const char *line_of(struct arena *arena, const struct sandbox_event *event)
{
    return arena_printf(arena, "%s %s %s\n", time_format(event->time_ms).text, event->level,
                        event->message);
}

static json_t *run_logs(struct call *call, void *untyped, struct error *err)
{
    const struct tail_args *args = untyped;
    int64_t window_ms = clock_unix_ms();
    if (!text_is_empty(args->since) && duration_parse(args->since, &window_ms, err) < 0) {
        error_format_wrap(err, "since");
        return NULL;
    }
    struct logs_args query = { args->sandbox_id,
                               .limit = { true, VALUE_OR(args->tail, USUAL_TAIL) },
                               .direction = { true, LOGS_BACKWARD } };
    struct sandbox_event *events;
    size_t count;
    if (sandbox_logs(call, &query, &events, &count, err) < 0)
        return NULL;
    while (count && events[count - 1].time_ms < clock_unix_ms() - window_ms)
        count--;

    struct tool_list newest_first = tool_list_begin();
    json_auto_t *lines = newest_first.items;
    size_t shown = 0;
    while (shown < count &&
           tool_list_add(&newest_first, json_of_text(line_of(call->arena, &events[shown]))))
        shown++;
    auto_buffer struct buffer text = { 0 };
    for (size_t i = shown; i > 0; i--)
        buffer_puts(&text, json_string_value(json_array_get(lines, i - 1)));
    return json_pack("{ss sI sb}", "logs", buffer_text(&text), "lines", (json_int_t)shown,
                     "truncated", shown < count);
}

const struct tool named_logs_tool = {
    .name = "get_logs",
    .title = "Read a sandbox's log",
    .description =
        "Return the last lines of a sandbox's log: its starts and stops, the programs run and "
        "files touched, refused connections and out-of-memory kills. What a command prints is not "
        "in it.",
    .hints = READ_ONLY,
    .action = &sandbox_logs_action,
    .fields = logs_fields,
    .args_size = sizeof(struct tail_args),
    .result = logs_shape,
    .run = run_logs,
};

struct load {
    double busy_cpus;
    int64_t cpus, memory_used, memory_limit, disk_used, disk_limit;
};

/* clang-format off */
#define USAGE_SHAPE                                                                                \
    { "cpu_percent", SHAPE_NUMBER }, { "cpu_count", SHAPE_INT }, { "memory_used_mb", SHAPE_INT },  \
    { "memory_limit_mb", SHAPE_INT }, { "disk_used_mb", SHAPE_INT }, { "disk_limit_mb", SHAPE_INT }
/* clang-format on */

const struct shape usage_shape[] = { USAGE_SHAPE, { 0 } };

static json_t *view_usage(const struct load *usage)
{
    const struct member members[] = {
        { "cpu_percent",
          json_real(usage->cpus ? 100 * usage->busy_cpus / (double)usage->cpus : 0) },
        { "cpu_count", json_integer(usage->cpus) },
        { "memory_used_mb", json_integer(usage->memory_used >> 20) },
        { "memory_limit_mb", json_integer(usage->memory_limit >> 20) },
        { "disk_used_mb", json_integer(usage->disk_used >> 20) },
        { "disk_limit_mb", json_integer(usage->disk_limit >> 20) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

/* Adds nothing for a sandbox that is not running. */
static int add_usage(struct call *call, const struct sandbox *sandbox, struct load *sum,
                     struct error *err)
{
    struct metrics metrics = { 0 };
    if (sandbox->status->state == CONTROL__STATE__RUNNING &&
        sandbox_metrics(call, &(struct metrics_args){ sandbox->id }, &metrics, err) < 0)
        return -1;
    if (metrics.count == 0)
        return 0;

    const Stream__Sample *latest = metrics.samples[metrics.count - 1];
    const Control__Resources *size = sandbox->resources;
    sum->busy_cpus += latest->cpu_percent / 100 * size->cpu_count;
    sum->cpus += size->cpu_count;
    sum->memory_used += (int64_t)latest->memory_used;
    sum->memory_limit += (int64_t)size->memory_mib << 20;
    sum->disk_used += (int64_t)latest->disk_used;
    sum->disk_limit += (int64_t)size->disk_mib << 20;
    return 0;
}

json_t *named_usage(struct call *call, const struct sandbox *sandbox)
{
    struct load usage = { 0 };
    add_usage(call, sandbox, &usage, &(struct error){ 0 });
    return usage.cpus ? view_usage(&usage) : NULL;
}

static const struct shape totals_shape[] = {
    USAGE_SHAPE,
    { "name", SHAPE_TEXT, OPTIONAL },
    { "status", SHAPE_TEXT, OPTIONAL },
    { "running", SHAPE_INT, OPTIONAL },
    { "stopped", SHAPE_INT, OPTIONAL },
    { "unmeasured", SHAPE_INT, OPTIONAL },
    { 0 },
};

#define MEASURING_MS 30000

static json_t *usage_of_all(struct call *call, struct error *err)
{
    struct load sum = { 0 };
    json_int_t running = 0, stopped = 0, unmeasured = 0;
    int64_t deadline = deadline_in(MEASURING_MS);
    struct list_args query = { 0 };
    do {
        struct sandbox_list list;
        if (sandbox_list(call, &query, &list, err) < 0)
            return NULL;
        for (const struct sandbox *at = list.items; at < list.items + list.count; at++) {
            bool runs = at->status->state == CONTROL__STATE__RUNNING;
            running += runs;
            stopped += !runs;
            unmeasured +=
                runs && (!deadline_left_ms(deadline) || add_usage(call, at, &sum, err) < 0);
        }
        query.page.next_token = list.next_token;
    } while (query.page.next_token);

    json_t *view = view_usage(&sum);
    json_object_update_new(view, json_pack("{sI sI sI}", "running", running, "stopped", stopped,
                                           "unmeasured", unmeasured));
    return view;
}

static json_t *run_usage(struct call *call, void *untyped, struct error *err)
{
    const struct sandbox_args *args = untyped;
    if (text_is_empty(args->sandbox_id))
        return usage_of_all(call, err);

    struct sandbox sandbox;
    struct load usage = { 0 };
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        add_usage(call, &sandbox, &usage, err) < 0)
        return NULL;
    json_t *view = view_usage(&usage);
    json_object_update_new(view, json_pack("{ss ss}", "name", named_label(&sandbox), "status",
                                           named_status(&sandbox)));
    return view;
}

const struct tool named_usage_tool = {
    .name = "get_resource_usage",
    .title = "Show resource usage",
    .description =
        "Return what a sandbox uses of CPU, memory and disk now, or without sandbox the totals of "
        "all that are running. A stopped one counts as nothing.",
    .hints = READ_ONLY,
    .action = &sandbox_metrics_action,
    .fields = (const struct field[]){ NAMED_FIELD(struct sandbox_args, false), { 0 } },
    .args_size = sizeof(struct sandbox_args),
    .result = totals_shape,
    .run = run_usage,
};
