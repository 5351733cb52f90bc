/* What holds for any fleet and any demand. */
#include <string.h>

#include "../chance.h"
#include "placement.h"

#define CASES 20000
#define MAX_NODES 8

TestSuite(placement_properties, .init = chance_begin, .timeout = 60);

struct fleet {
    struct candidate nodes[MAX_NODES];
    size_t count;
};

static struct fleet any_fleet(void)
{
    struct fleet fleet = { .count = below(MAX_NODES + 1) };
    for (struct candidate *node = fleet.nodes; node < fleet.nodes + fleet.count; node++) {
        node->runtimes = ONE_OF("gvisor", "microvm,gvisor", "gvisor,container", "container");
        node->memory_mib = ONE_OF(512, 2048, 8192);
        node->reserved_mib = 256 * below(node->memory_mib / 200);
        node->cpu_count = 1 + below(8);
        node->reserved_cpus = below(10);
        node->fitting_gpus = ONE_OF(0, 0, 1, 2);
        node->free_fitting_gpus = below(node->fitting_gpus + 1);
        node->has_artifact = one_in(2);
        node->can_fetch = !one_in(4);
        node->has_refused = one_in(8);
        node->is_closed = one_in(8);
        node->is_busy = one_in(8);
    }
    return fleet;
}

static struct demand any_demand(void)
{
    struct demand demand = { ONE_OF("", "gvisor", "microvm", "container") };
    demand.memory_mib = ONE_OF(256, 512, 1024, 4096);
    demand.memory_overcommit_percent = ONE_OF(100, 150, 400);
    demand.cpu_count = 1 + below(4);
    demand.cpu_overcommit_percent = ONE_OF(0, 100, 300);
    demand.gpu_count = ONE_OF(0, 0, 0, 1, 2);
    return demand;
}

static bool is_within_limits(const struct demand *demand, const struct candidate *node)
{
    return 100 * node->reserved_mib <= node->memory_mib * demand->memory_overcommit_percent &&
           (!demand->cpu_overcommit_percent ||
            100 * node->reserved_cpus <= node->cpu_count * demand->cpu_overcommit_percent);
}

static void reserve(const struct demand *demand, struct candidate *node)
{
    node->reserved_mib += demand->memory_mib;
    node->reserved_cpus += demand->cpu_count;
    node->free_fitting_gpus -= demand->gpu_count;
}

/* The rules of docs/fleet.md, but for being busy. */
static bool could_run(const struct demand *demand, struct candidate node)
{
    if (node.has_refused || node.is_closed || !(node.has_artifact || node.can_fetch) ||
        demand->memory_mib > node.memory_mib || demand->gpu_count > node.free_fitting_gpus ||
        !(demand->gpu_count || strstr(node.runtimes, demand->runtime)))
        return false;
    reserve(demand, &node);
    return is_within_limits(demand, &node);
}

static struct candidate *choose(const struct demand *demand, struct fleet *fleet, struct error *err)
{
    return (struct candidate *)placement_choose(demand, fleet->nodes, fleet->count, err);
}

Test(placement_properties, a_node_is_found_exactly_if_one_can_run_it)
{
    int placed = 0, queued = 0;
    for (int i = 0; i < CASES; i++) {
        struct fleet fleet = any_fleet();
        struct demand demand = any_demand();
        bool now = false, later = false;
        for (size_t at = 0; at < fleet.count; at++)
            *(fleet.nodes[at].is_busy ? &later : &now) |= could_run(&demand, fleet.nodes[at]);

        struct error err = { 0 };
        const struct candidate *node = choose(&demand, &fleet, &err);
        cr_assert_eq(node != NULL, now, "case %d: %s", i, err.message);
        if (node)
            cr_assert(could_run(&demand, *node) && !node->is_busy, "case %d", i);
        else
            cr_assert(*err.message && (err.code == ERR_LIMIT) == later, "case %d", i);
        placed += now;
        queued += later && !now;
    }
    cr_expect(placed > CASES / 10 && placed < CASES * 9 / 10 && queued > CASES / 200);
}

Test(placement_properties, no_like_node_is_emptier_than_the_one_chosen)
{
    for (int i = 0; i < CASES; i++) {
        struct fleet fleet = any_fleet();
        struct demand demand = any_demand();
        const struct candidate *best = choose(&demand, &fleet, &(struct error){ 0 });
        for (struct candidate *node = fleet.nodes; best && node < fleet.nodes + fleet.count;
             node++) {
            bool is_as_good = could_run(&demand, *node) && !node->is_busy &&
                              node->has_artifact >= best->has_artifact &&
                              (best->fitting_gpus || !node->fitting_gpus);
            cr_assert(!is_as_good || node->reserved_mib * best->memory_mib >=
                                         best->reserved_mib * node->memory_mib,
                      "case %d", i);
        }
    }
}

Test(placement_properties, the_order_of_the_nodes_does_not_change_a_refusal)
{
    for (int i = 0; i < CASES; i++) {
        struct fleet fleet = any_fleet(), reversed = fleet;
        struct demand demand = any_demand();
        for (size_t at = 0; at < fleet.count; at++)
            reversed.nodes[fleet.count - 1 - at] = fleet.nodes[at];
        struct error forward = { 0 }, backward = { 0 };
        choose(&demand, &fleet, &forward);
        choose(&demand, &reversed, &backward);
        cr_assert_str_eq(forward.message, backward.message, "case %d", i);
    }
}

Test(placement_properties, filling_an_empty_fleet_ends_in_waiting_and_never_overcommits)
{
    for (int i = 0; i < CASES / 20; i++) {
        struct fleet fleet = any_fleet();
        struct demand demand = any_demand();
        for (size_t at = 0; at < fleet.count; at++)
            fleet.nodes[at].reserved_mib = fleet.nodes[at].reserved_cpus = 0;

        struct error err;
        int placed = 0;
        for (struct candidate *node; (node = choose(&demand, &fleet, &err)); placed++) {
            cr_assert(placement_has_room(&demand, node), "case %d", i);
            reserve(&demand, node);
            cr_assert(is_within_limits(&demand, node), "case %d", i);
            cr_assert_leq(node->free_fitting_gpus, node->fitting_gpus, "case %d", i);
        }
        cr_assert(placed == 0 || err.code != ERR_INVALID, "case %d: %s", i, err.message);
    }
}
