/* The routes that look at a running sandbox without disturbing it. */
#include "e2b/routes.h"

#include "service/metrics.h"
#include "service/processes.h"

static json_t *sample_json(const Stream__Sample *sample, const Control__Resources *resources)
{
    /* clang-format off */
    json_t *view = json_pack("{so sI si sf sI sI sI sI sI}",
                     "timestamp", json_of_time(sample->time_ms),
                     "timestampUnix", (json_int_t)(sample->time_ms / 1000),
                     "cpuCount", (int)resources->cpu_count,
                     "cpuUsedPct", sample->cpu_percent,
                     "memUsed", (json_int_t)sample->memory_used,
                     "memTotal", (json_int_t)resources->memory_mib << 20,
                     "memCache", (json_int_t)sample->memory_cache,
                     "diskUsed", (json_int_t)sample->disk_used,
                     "diskTotal", (json_int_t)sample->disk_total);
    if (sample->gpu_memory_total)
        json_object_update_new(view, json_pack("{sf sI sI}",
                     "gpuUsedPct", sample->gpu_percent,
                     "gpuMemUsed", (json_int_t)sample->gpu_memory_used,
                     "gpuMemTotal", (json_int_t)sample->gpu_memory_total));
    /* clang-format on */
    return view;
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

static json_t *process_json(const Guest__Process *process)
{
    const struct member members[] = {
        { "pid", json_integer(process->pid) },
        { "parentPid", json_integer(process->parent) },
        { "user", json_of_text(process->user) },
        { "command", json_of_bytes(process->command.data, process->command.len) },
        { "state", json_string(process_state_name(process)) },
        { "cpuSeconds", json_real((double)process->cpu_ms / 1000) },
        { "memUsed", json_integer((json_int_t)process->resident_bytes) },
        { "threads", json_integer(process->threads) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_processes(struct request *req, void *args, struct error *err)
{
    const Guest__ProcessList *found = sandbox_processes(&req->call, args, err);
    if (!found)
        return -1;
    json_t *processes = json_array(), *ports = json_array();
    for (size_t i = 0; i < found->n_processes; i++)
        json_array_append_new(processes, process_json(found->processes[i]));
    for (size_t i = 0; i < found->n_ports; i++)
        json_array_append_new(ports, json_integer(found->ports[i]));
    return reply_json(req, 200,
                      json_pack("{so sI so}", "processes", processes, "omitted",
                                (json_int_t)found->omitted, "listeningPorts", ports));
}

const struct route metrics_routes[] = {
    { "GET", "/sandboxes/{sandboxID}/metrics", &sandbox_metrics_action, handle_metrics, 200 },
    { "GET", "/sandboxes/{sandboxID}/processes", &sandbox_processes_action, handle_processes, 200 },
    { 0 },
};
