#include "e2b/routes.h"

#include "service/metrics.h"

static json_t *sample_json(const Stream__Sample *sample, const Control__Resources *resources)
{
    /* clang-format off */
    return json_pack("{so sI si sf sI sI sI sI sI}",
                     "timestamp", json_of_time(sample->time_ms),
                     "timestampUnix", (json_int_t)(sample->time_ms / 1000),
                     "cpuCount", (int)resources->cpu_count,
                     "cpuUsedPct", sample->cpu_percent,
                     "memUsed", (json_int_t)sample->memory_used,
                     "memTotal", (json_int_t)resources->memory_mib << 20,
                     "memCache", (json_int_t)sample->memory_cache,
                     "diskUsed", (json_int_t)sample->disk_used,
                     "diskTotal", (json_int_t)sample->disk_total);
    /* clang-format on */
}

static int handle_metrics(struct request *req, void *args, struct error *err)
{
    struct metrics metrics;
    if (sandbox_metrics(&req->call, args, &metrics, err) < 0)
        return -1;
    json_t *samples = json_array();
    for (size_t i = 0; i < metrics.count; i++)
        json_array_append_new(samples, sample_json(metrics.samples[i], metrics.sandbox.resources));
    return reply_json(req, 200, samples);
}

const struct route metrics_routes[] = {
    { "GET", "/sandboxes/{sandboxID}/metrics", &sandbox_metrics_action, handle_metrics, 200 },
    { 0 },
};
