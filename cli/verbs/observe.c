#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

struct observe_options {
    int64_t since_ms;
};

static const struct setting settings[] = {
    { "since", SETTING_DURATION, offsetof(struct observe_options, since_ms), .flag_only = true,
      .help = "Only the last so long, such as 10m" },
    { 0 },
};

/* The route's `start` counts in units of `unit_ms`. */
static const char *path_since(const struct call *call, const char *suffix, int64_t unit_ms)
{
    const struct observe_options *options = call->options;
    const char *path = rest_sandbox_path(call->client, call->operands[0], suffix);
    if (!options->since_ms)
        return path;
    int64_t start_ms = MAX(clock_unix_ms() - options->since_ms, 0);
    return arena_printf(call->arena, "%s?start=%" PRId64, path, start_ms / unit_ms);
}

static void print_log_line(const json_t *log)
{
    const char *line = json_text_at(log, "line");
    auto_json json_t *fields = json_loads(line, 0, NULL);
    const char *message = json_text_at(fields, "message");
    output_line("%s  %-5s  %s", json_text_at(log, "timestamp"), json_text_at(fields, "level"),
                *message ? message : line);
}

static int run_logs(struct call *call, struct error *err)
{
    auto_json json_t *reply = NULL;
    if (rest_call(call->client, "GET", path_since(call, "/logs", 1), NULL, &reply, err) < 0)
        return -1;
    const json_t *logs = json_object_get(reply, "logs");
    if (call->json) {
        json_print(logs);
        return 0;
    }
    for (size_t i = 0; i < json_array_size(logs); i++)
        print_log_line(json_array_get(logs, i));
    return 0;
}

static int run_metrics(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "TIME", "timestamp" },
        { "CPU", "cpuUsedPct", table_percent },
        { "MEMORY", "memUsed", table_bytes },
        { "OF", "memTotal", table_bytes },
        { "DISK", "diskUsed", table_bytes },
        { "OF", "diskTotal", table_bytes },
        { 0 },
    };
    return print_list(call, path_since(call, "/metrics", 1000), columns, "no samples yet", err);
}

const struct verb verb_logs = {
    .name = "logs",
    ONE_SANDBOX,
    .summary = "Show what has happened to a sandbox, and why it ended",
    .settings = settings,
    .options_size = sizeof(struct observe_options),
    .run = run_logs,
};

const struct verb verb_metrics = {
    .name = "metrics",
    ONE_SANDBOX,
    .summary = "Show a sandbox's use of CPU, memory and disk over time",
    .settings = settings,
    .options_size = sizeof(struct observe_options),
    .run = run_metrics,
};
