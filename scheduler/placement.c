#include "placement.h"

#include <inttypes.h>
#include <string.h>

/* In the order that they are checked, so a later one says more about what is missing. */
enum obstacle {
    NO_NODE,
    LACKS_ARTIFACT,
    LACKS_RUNTIME,
    TOO_SMALL,
    FULL,
    NO_OBSTACLE,
};

static bool offers(const char *runtimes, const char *wanted)
{
    for (const char *at = runtimes; *at; at += *at == ',') {
        size_t len = strcspn(at, ",");
        if (!*wanted || (strlen(wanted) == len && strncmp(at, wanted, len) == 0))
            return true;
        at += len;
    }
    return false;
}

static enum obstacle obstacle_of(const struct demand *demand, const struct candidate *node)
{
    if (node->has_refused)
        return NO_NODE;
    if (!node->has_artifact)
        return LACKS_ARTIFACT;
    if (!offers(node->runtimes, demand->runtime))
        return LACKS_RUNTIME;
    if (demand->memory_mib > node->memory_mib)
        return TOO_SMALL;
    uint64_t limit_mib = node->memory_mib * demand->overcommit_percent / 100;
    return node->reserved_mib + demand->memory_mib > limit_mib ? FULL : NO_OBSTACLE;
}

static void explain(enum obstacle obstacle, const struct demand *demand, struct error *err)
{
    if (obstacle == LACKS_ARTIFACT)
        error_format(err, ERR_UNAVAILABLE, "no node that answers holds this template");
    else if (obstacle == LACKS_RUNTIME)
        error_format(err, ERR_INVALID, "no node offers the runtime '%s': `paddock doctor` says why",
                     demand->runtime);
    else if (obstacle == TOO_SMALL)
        error_format(err, ERR_INVALID,
                     "no node has %" PRIu64 " MiB of memory: choose a smaller type",
                     demand->memory_mib);
    else if (obstacle == FULL)
        error_format(err, ERR_UNAVAILABLE, "every node's memory is taken: kill or pause a sandbox");
    else
        error_format(err, ERR_UNAVAILABLE, "no node answers");
}

static bool is_emptier(const struct candidate *a, const struct candidate *b)
{
    return a->reserved_mib * b->memory_mib < b->reserved_mib * a->memory_mib;
}

const struct candidate *placement_choose(const struct demand *demand, const struct candidate *nodes,
                                         size_t count, struct error *err)
{
    const struct candidate *best = NULL;
    enum obstacle nearest = NO_NODE;
    for (const struct candidate *node = nodes; node < nodes + count; node++) {
        enum obstacle obstacle = obstacle_of(demand, node);
        nearest = MAX(nearest, obstacle);
        if (obstacle == NO_OBSTACLE && (!best || is_emptier(node, best)))
            best = node;
    }
    if (!best)
        explain(nearest, demand, err);
    return best;
}
