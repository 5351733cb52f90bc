#include <criterion/criterion.h>

#include "base/arena.h"
#include "net/owners.h"

static struct owners owners;
static struct arena arena;
static struct error err;

static void end(void)
{
    owners_release(&owners);
    arena_release(&arena);
}

TestSuite(owners, .fini = end, .timeout = 60);

Test(owners, a_node_has_links_for_4094_instances)
{
    for (unsigned slot = 1; slot <= 4094; slot++)
        cr_assert_eq(owners_take(&owners, arena_printf(&arena, "i%u", slot), &err), slot);
    cr_assert_eq(owners_take(&owners, "late", &err), NO_SLOT);
    cr_expect_eq(err.code, ERR_UNAVAILABLE, "another node may have room");
    cr_expect_str_eq(err.message, "this node's 4094 network links are in use");
    cr_expect_eq(owners_find(&owners, "late", &err), NO_SLOT);

    owners_vacate(&owners, owners_find(&owners, "i4094", &err));
    cr_expect_eq(owners_take(&owners, "late", &err), 4094);
}

Test(owners, a_slot_rests_while_later_ones_are_free)
{
    owners_inherit(&owners, 4093, "adopted");
    owners_vacate(&owners, 4093);
    cr_expect_eq(owners_take(&owners, "a", &err), 4094);
    cr_expect_eq(owners_take(&owners, "b", &err), 1);
    owners_vacate(&owners, 1);
    cr_expect_eq(owners_take(&owners, "c", &err), 2);
}
