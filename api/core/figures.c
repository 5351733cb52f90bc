#include "core/figures.h"

#include <stdio.h>

#include "base/thread.h"
#include "metrics/metric.h"
#include "metrics/process.h"

static struct metric requests = { { METRIC_COUNTER,
                                    "paddock_api_requests_total",
                                    "HTTP requests that have ended.",
                                    { "action", "code" } } };
static struct metric durations = { { METRIC_HISTOGRAM,
                                     "paddock_api_request_duration_seconds",
                                     "From a request's first line to the last byte of its reply.",
                                     { "action" } } };
static struct metric tools = { { METRIC_COUNTER,
                                 "paddock_api_tool_calls_total",
                                 "Calls of MCP tools, whose failures HTTP does not show.",
                                 { "tool", "outcome" } } };

void figures_note_request(const char *action, unsigned status, int64_t duration_us)
{
    /* A sandbox chooses the status of its previews, and must not choose our labels. */
    static const unsigned told_apart[] = { 400, 401, 403, 404, 409, 413, 429, 500, 502, 503, 504 };
    char code[16];
    snprintf(code, sizeof code, "%uxx", status / 100);
    for (size_t i = 0; i < ARRAY_LEN(told_apart); i++)
        if (status == told_apart[i])
            snprintf(code, sizeof code, "%u", status);

    metric_add(&requests, LABELS(action ?: "none", status ? code : "none"), 1);
    metric_observe_us(&durations, LABELS(action ?: "none"), duration_us);
}

void figures_note_tool(const char *tool, const struct error *failure)
{
    metric_add(&tools, LABELS(tool, failure ? error_form(failure->code)->name : "ok"), 1);
}

static void expose_connections(struct buffer *out, struct crowd *crowd)
{
    static const struct family connections = {
        METRIC_GAUGE,
        "paddock_api_connections",
        "Clients' connections, by whether a tenant is being served on them.",
        { "state" }
    };
    expose_gauge(out, "paddock_api_connections_limit", "The most that it holds.",
                 (double)crowd->limit);
    expose_family(out, &connections);
    WITH_LOCK(&crowd->lock);
    expose_sample(out, &connections, LABELS("served"), (double)crowd->served.count);
    expose_sample(out, &connections, LABELS("waiting"), (double)crowd->waiting.count);
}

void figures_expose(struct buffer *out, struct app *app)
{
    expose_process(out);
    metric_expose(out, &requests);
    metric_expose(out, &durations);
    metric_expose(out, &tools);
    expose_connections(out, &app->crowd);

    size_t ended = app->requests_ended; /* first, so that the difference is never negative */
    expose_gauge(out, "paddock_api_requests_in_flight", "Requests and streams under way.",
                 (double)(app->requests_begun - ended));
    int64_t size = app->settings.database_connections;
    expose_gauge(out, "paddock_api_database_connections_limit", "Its --database-connections.",
                 (double)size);
    expose_gauge(out, "paddock_api_database_connections_busy", "Those that requests hold now.",
                 (double)(size - (int64_t)store_pool_spare(app->pool)));
}
