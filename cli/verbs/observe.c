#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

#define LOG_PAGE 1000

struct observe_options {
    int64_t since_ms;
};

static const struct setting settings[] = {
    { "since", SETTING_DURATION, offsetof(struct observe_options, since_ms), .flag_only = true,
      .help = "Only the last so long, such as 10m" },
    { 0 },
};

static int64_t start_ms_of(const struct call *call)
{
    const struct observe_options *options = call->options;
    return options->since_ms ? MAX(clock_unix_ms() - options->since_ms, 0) : 0;
}

static int64_t time_of(const json_t *log)
{
    int64_t unix_ms = 0;
    time_parse(json_text_at(log, "timestamp"), &unix_ms, &(struct error){ 0 });
    return unix_ms;
}

/* Pages go by time, so a full one leaves the lines of its last millisecond to the next. */
static int fetch_logs(const struct call *call, json_t *logs, struct error *err)
{
    for (int64_t start_ms = start_ms_of(call);;) {
        auto_free char *suffix = xasprintf("/logs?start=%" PRId64 "&limit=%d", start_ms, LOG_PAGE);
        auto_json json_t *reply = NULL;
        if (call_sandbox(call, "GET", suffix, NULL, &reply, err) < 0)
            return -1;
        json_t *page = json_object_get(reply, "logs");
        int64_t last_ms = time_of(json_array_get(page, LOG_PAGE - 1));
        if (last_ms <= start_ms) {
            json_array_extend(logs, page);
            return 0;
        }
        for (size_t i = 0; time_of(json_array_get(page, i)) < last_ms; i++)
            json_array_append(logs, json_array_get(page, i));
        start_ms = last_ms;
    }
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
    auto_json json_t *logs = json_array();
    if (fetch_logs(call, logs, err) < 0)
        return -1;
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
    auto_free char *suffix = xasprintf("/metrics?start=%" PRId64, start_ms_of(call) / 1000);
    const char *path = rest_sandbox_path(call->client, call->operands[0], suffix);
    return print_list(call, path, columns, "no samples yet", err);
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
