#include <criterion/criterion.h>

#include "placement.h"

TestSuite(placement, .timeout = 10);

Test(placement, the_emptiest_node_that_can_run_it_wins)
{
    static const struct candidate nodes[] = {
        { "busy", "gvisor,container", 1000, 900, .has_artifact = true },
        { "large", "gvisor", 8000, 2000, .has_artifact = true },
        { "bare", "gvisor,microvm", 8000, 0, .has_artifact = false },
        { "unwilling", "gvisor", 8000, 0, .has_artifact = true, .has_refused = true },
    };
    static const struct {
        struct demand demand;
        const char *node;     /* NULL: none */
        enum error_code code; /* then */
        const char *words;
    } cases[] = {
        { { "", 100, 100 }, "large" },
        { { "container", 100, 100 }, "busy" },
        { { "container", 101, 100 }, NULL, ERR_UNAVAILABLE, "memory is taken" },
        { { "container", 1000, 200 }, "busy" },
        { { "container", 1001, 900 }, NULL, ERR_INVALID, "1001 MiB" },
        { { "microvm", 100, 100 }, NULL, ERR_INVALID, "microvm" },
        { { "gvis", 100, 100 }, NULL, ERR_INVALID, "gvis" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = { 0 };
        const struct candidate *node =
            placement_choose(&cases[i].demand, nodes, ARRAY_LEN(nodes), &err);
        cr_expect_str_eq(node ? node->id : "none", cases[i].node ? cases[i].node : "none");
        cr_expect_eq(err.code, cases[i].code, "case %zu", i);
        cr_expect(!cases[i].words || strstr(err.message, cases[i].words), "%s", err.message);
    }
}

Test(placement, the_state_of_a_node_counts)
{
#define NODE(id, reserved_mib, ...)                                                                \
    {                                                                                              \
        id, "gvisor", 1000, reserved_mib, 4, __VA_ARGS__                                           \
    }
#define HOLDS .has_artifact = true
    static const struct {
        struct candidate nodes[2];
        const char *outcome; /* the node, or words of the error */
        enum error_code code;
    } cases[] = {
        { { NODE("holder", 400, HOLDS), NODE("fetcher", 0, .can_fetch = true) }, "holder" },
        { { NODE("holder", 600, HOLDS), NODE("fetcher", 0, .can_fetch = true) }, "fetcher" },
        { { NODE("a", 0, HOLDS, .is_closed = true), NODE("b", 800, HOLDS) }, "b" },
        { { NODE("a", 0, HOLDS, .is_busy = true), NODE("b", 800, HOLDS) }, "b" },
        { { NODE("a", 0, HOLDS, .reserved_cpus = 7), NODE("b", 800, HOLDS) }, "b" },
        { { NODE("a", 0, HOLDS, .is_busy = true), NODE("b", 950, HOLDS) }, "busy", ERR_LIMIT },
        { { NODE("a", 0, HOLDS, .reserved_cpus = 7), NODE("b", 0, .is_closed = true) },
          "CPUs",
          ERR_UNAVAILABLE },
        { { NODE("a", 0, .is_closed = true), NODE("b", 0, .is_closed = true) },
          "cordoned",
          ERR_UNAVAILABLE },
    };
    const struct demand demand = { "", 100, 100, 2, 200 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = { 0 };
        const struct candidate *node = placement_choose(&demand, cases[i].nodes, 2, &err);
        cr_expect_eq(err.code, cases[i].code, "case %zu", i);
        cr_expect(node ? strcmp(node->id, cases[i].outcome) == 0
                       : strstr(err.message, cases[i].outcome) != NULL,
                  "case %zu", i);
    }
}

Test(placement, an_empty_fleet_is_worth_waiting_for)
{
    struct error err;
    cr_expect_null(
        placement_choose(&(struct demand){ "", 1, 100 }, &(struct candidate){ 0 }, 0, &err));
    cr_expect_eq(err.code, ERR_UNAVAILABLE);
}
