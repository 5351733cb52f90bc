/* /metrics: this API's own figures, and the fleet's, which are the same on every API. */
#include "admin/routes.h"

#include "base/text.h"
#include "core/figures.h"
#include "metrics/exposition.h"
#include "service/census.h"

/* A gauge for each region, from a member of its census or of each of its nodes. */
struct gauge {
    const char *name, *help;
    size_t offset;
    double unit;
};

#define OF_REGION(member) offsetof(struct region_census, member)
#define OF_NODE(member) offsetof(struct node_report, member)

static const struct gauge region_gauges[] = {
    { "paddock_region_has_leader", "1 while a scheduler leads it.", OF_REGION(leaders), 1 },
    { "paddock_region_open_operations", "Operations that are queued or under way.",
      OF_REGION(open_operations), 1 },
    { "paddock_region_oldest_operation_seconds", "The age of the oldest of those.",
      OF_REGION(oldest_operation_ms), 0.001 },
    { "paddock_region_awaited_uploads", "Artifacts that the object store has yet to get.",
      OF_REGION(awaited_uploads), 1 },
    { "paddock_region_damaged_artifacts", "Artifacts that are damaged in the object store.",
      OF_REGION(damaged_artifacts), 1 },
};

static const struct gauge node_gauges[] = {
    { "paddock_region_cpus", "The CPUs of its nodes.", OF_NODE(cpu_count), 1 },
    { "paddock_region_promised_cpus", "Those promised to sandboxes.", OF_NODE(reserved_cpus), 1 },
    { "paddock_region_memory_bytes", "The memory that its nodes offer, before overcommit.",
      OF_NODE(memory_mib), MIB },
    { "paddock_region_promised_memory_bytes", "That promised to sandboxes.", OF_NODE(reserved_mib),
      MIB },
    { "paddock_region_gpus", "The GPUs of its nodes.", OF_NODE(gpu_count), 1 },
    { "paddock_region_promised_gpus", "Those that sandboxes hold.", OF_NODE(reserved_gpus), 1 },
    { "paddock_region_quarantined_sandboxes", "Sandboxes that a node has and the database lacks.",
      OF_NODE(quarantined), 1 },
};

static double read_gauge(const struct gauge *gauge, const void *holder)
{
    return (double)*(const int64_t *)((const char *)holder + gauge->offset) * gauge->unit;
}

static double of_region(const struct gauge *gauge, UNUSED const struct census *census,
                        const struct region_census *region)
{
    return read_gauge(gauge, region);
}

static double of_nodes(const struct gauge *gauge, const struct census *census,
                       const struct region_census *region)
{
    double sum = 0;
    for (size_t i = 0; i < census->node_count; i++)
        if (text_equal(census->nodes[i].region, region->region))
            sum += read_gauge(gauge, &census->nodes[i]);
    return sum;
}

static void expose_by_region(struct buffer *out, const struct census *census,
                             const struct gauge *gauge, __typeof__(of_nodes) *measure)
{
    const struct family family = { METRIC_GAUGE, gauge->name, gauge->help, { "region" } };
    expose_family(out, &family);
    for (size_t i = 0; i < census->region_count; i++)
        expose_sample(out, &family, LABELS(census->regions[i].region),
                      measure(gauge, census, &census->regions[i]));
}

static void expose_sandboxes(struct buffer *out, const struct census *census)
{
    static const struct family family = { METRIC_GAUGE,
                                          "paddock_region_sandboxes",
                                          "Sandboxes of all tenants.",
                                          { "region", "state" } };
    expose_family(out, &family);
    for (size_t i = 0; i < census->region_count; i++) {
        const struct region_census *of = &census->regions[i];
        expose_sample(out, &family, LABELS(of->region, "starting"), (double)of->starting);
        expose_sample(out, &family, LABELS(of->region, "running"), (double)of->running);
        expose_sample(out, &family, LABELS(of->region, "paused"), (double)of->paused);
    }
}

static double count_nodes(const struct census *census, const char *region, const char *health)
{
    double count = 0;
    for (size_t i = 0; i < census->node_count; i++)
        count += text_equal(census->nodes[i].region, region) &&
                 text_equal(census->nodes[i].health, health);
    return count;
}

static void expose_nodes(struct buffer *out, const struct census *census)
{
    static const struct family family = { METRIC_GAUGE,
                                          "paddock_region_nodes",
                                          "Nodes that are not removed.",
                                          { "region", "health" } };
    static const char *const healths[] = { "joining", "ready", "unreachable", "lost",
                                           "quarantined" };
    expose_family(out, &family);
    for (size_t i = 0; i < census->region_count; i++) {
        const char *region = census->regions[i].region;
        for (size_t j = 0; j < ARRAY_LEN(healths); j++)
            expose_sample(out, &family, LABELS(region, healths[j]),
                          count_nodes(census, region, healths[j]));
    }
}

static int handle_metrics(struct request *req, UNUSED void *args, struct error *err)
{
    struct census census;
    if (census_take(&req->call, &census, err) < 0)
        return -1;

    struct buffer out = { 0 };
    figures_expose(&out, req->call.app);
    expose_sandboxes(&out, &census);
    expose_nodes(&out, &census);
    for (size_t i = 0; i < ARRAY_LEN(region_gauges); i++)
        expose_by_region(&out, &census, &region_gauges[i], of_region);
    for (size_t i = 0; i < ARRAY_LEN(node_gauges); i++)
        expose_by_region(&out, &census, &node_gauges[i], of_nodes);
    arena_defer(&req->arena, free, out.data);
    return reply_bytes(req, 200, EXPOSITION_TYPE, (struct bytes){ out.data, out.len });
}

const struct route prometheus_routes[] = {
    { "GET", "/metrics", &census_action, handle_metrics, 200 },
    { 0 },
};
