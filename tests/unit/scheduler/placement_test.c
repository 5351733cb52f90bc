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

Test(placement, an_empty_fleet_is_worth_waiting_for)
{
    struct error err;
    cr_expect_null(
        placement_choose(&(struct demand){ "", 1, 100 }, &(struct candidate){ 0 }, 0, &err));
    cr_expect_eq(err.code, ERR_UNAVAILABLE);
}
