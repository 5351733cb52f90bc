#include "placement.h"

#include <inttypes.h>

#include "base/text.h"

/* Fetching the artifact weighs as much as this share of a node's memory being promised. */
#define FETCH_COST 0.5
/* Likewise, so that other work leaves room beside the GPUs. */
#define GPU_NODE_COST 0.25

/* In the order that they are checked, so a later one says more about what is missing. */
enum obstacle {
    NO_NODE,
    CLOSED,
    LACKS_ARTIFACT,
    LACKS_RUNTIME,
    LACKS_GPUS,
    TOO_SMALL,
    GPUS_TAKEN,
    CPUS_TAKEN,
    FULL,
    BUSY,
    NO_OBSTACLE,
};

static bool offers(const char *runtimes, const char *wanted)
{
    return *wanted ? text_lists(runtimes, wanted, strlen(wanted)) : *runtimes;
}

static enum obstacle lack_of_room(const struct demand *demand, const struct candidate *node)
{
    if (node->reserved_mib + demand->memory_mib >
        node->memory_mib * demand->memory_overcommit_percent / 100)
        return FULL;
    if (demand->cpu_overcommit_percent &&
        node->reserved_cpus + demand->cpu_count >
            node->cpu_count * demand->cpu_overcommit_percent / 100)
        return CPUS_TAKEN;
    return NO_OBSTACLE;
}

static enum obstacle obstacle_of(const struct demand *demand, const struct candidate *node)
{
    if (node->has_refused)
        return NO_NODE;
    if (node->is_closed)
        return CLOSED;
    if (!node->has_artifact && !node->can_fetch)
        return LACKS_ARTIFACT;
    /* A node with GPUs runs containers for them, whatever else it offers. */
    if (!demand->gpu_count && !offers(node->runtimes, demand->runtime))
        return LACKS_RUNTIME;
    if (demand->gpu_count > node->fitting_gpus)
        return LACKS_GPUS;
    if (demand->memory_mib > node->memory_mib)
        return TOO_SMALL;
    if (demand->gpu_count > node->free_fitting_gpus)
        return GPUS_TAKEN;
    enum obstacle lack = lack_of_room(demand, node);
    return lack == NO_OBSTACLE && node->is_busy ? BUSY : lack;
}

static void explain(enum obstacle obstacle, const struct demand *demand, struct error *err)
{
    if (obstacle == CLOSED)
        error_format(err, ERR_UNAVAILABLE, "every node that answers is cordoned or draining");
    else if (obstacle == LACKS_ARTIFACT)
        error_format(err, ERR_UNAVAILABLE, "no node that answers holds this template");
    else if (obstacle == LACKS_RUNTIME)
        error_format(err, ERR_INVALID, "no node offers the runtime '%s': `paddock doctor` says why",
                     demand->runtime);
    else if (obstacle == LACKS_GPUS)
        error_format(err, ERR_INVALID,
                     "no node has %" PRIu64 " GPU(s)%s: lower gpu_count or vram_gb",
                     demand->gpu_count, demand->gpu_memory_mib ? " with that much memory" : "");
    else if (obstacle == GPUS_TAKEN)
        error_format(err, ERR_UNAVAILABLE,
                     "the GPUs that would do are taken: kill a sandbox that holds one");
    else if (obstacle == TOO_SMALL)
        error_format(err, ERR_INVALID,
                     "no node has %" PRIu64 " MiB of memory: choose a smaller type",
                     demand->memory_mib);
    else if (obstacle == FULL)
        error_format(err, ERR_UNAVAILABLE, "every node's memory is taken: kill or pause a sandbox");
    else if (obstacle == CPUS_TAKEN)
        error_format(err, ERR_UNAVAILABLE, "every node's CPUs are taken: kill or pause a sandbox");
    else if (obstacle == BUSY)
        error_format(err, ERR_LIMIT, "every node with room is busy starting other sandboxes");
    else
        error_format(err, ERR_UNAVAILABLE, "no node answers");
}

static double cost_of(const struct candidate *node)
{
    return (double)node->reserved_mib / (double)node->memory_mib +
           (node->has_artifact ? 0 : FETCH_COST) + (node->fitting_gpus ? GPU_NODE_COST : 0);
}

bool placement_has_room(const struct demand *demand, const struct candidate *node)
{
    /* Else a sandbox that was paused before the limits were lowered could never wake. */
    return node->reserved_mib == 0 || lack_of_room(demand, node) == NO_OBSTACLE;
}

const struct candidate *placement_choose(const struct demand *demand, const struct candidate *nodes,
                                         size_t count, struct error *err)
{
    const struct candidate *best = NULL;
    enum obstacle nearest = NO_NODE;
    for (const struct candidate *node = nodes; node < nodes + count; node++) {
        enum obstacle obstacle = obstacle_of(demand, node);
        nearest = MAX(nearest, obstacle);
        if (obstacle == NO_OBSTACLE && (!best || cost_of(node) < cost_of(best)))
            best = node;
    }
    if (!best)
        explain(nearest, demand, err);
    return best;
}
