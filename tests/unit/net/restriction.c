#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/netns.h"
#include "world.h"

#define PORT 7000
#define ONLY(address)                                                                              \
    (&(struct egress_policy){ .allow = (const char *[]){ address },                                \
                              .allow_count = 1,                                                    \
                              .deny = (const char *[]){ EGRESS_EVERYWHERE },                       \
                              .deny_count = 1 })

TestSuite(restriction, .init = world_begin, .fini = world_end, .timeout = 120);

/* A restarted agent with no instances hands out the first slot again. */
static int next_in_first_slot(const struct egress_policy *policy)
{
    if (world.net)
        MUST(network_destroy(world.net, "a", &err));
    world_start((struct network_config){ .allow = OUTSIDE_PRIVATE });
    MUST(network_create(world.net, "a", NETWORK_VETH, policy, &err));
    auto_free char *path = network_namespace_path(world.net, "a");
    return MUST(netns_open(path, &err));
}

Test(restriction, a_slot_inherits_nothing_from_its_last_instance)
{
    UNUSED auto_fd int listener = socket_in(world.outside, SOCK_STREAM, NULL, PORT);
    auto_fd int first = next_in_first_slot(ONLY(OUTSIDE_PUBLIC));
    cr_expect_eq(try_tcp(first, OUTSIDE_PUBLIC, PORT), 0);
    cr_expect_eq(try_tcp(first, OUTSIDE_PRIVATE, PORT), ECONNREFUSED);

    auto_fd int second = next_in_first_slot(ONLY(OUTSIDE_PRIVATE));
    cr_expect_eq(try_tcp(second, OUTSIDE_PUBLIC, PORT), ECONNREFUSED);
    cr_expect_eq(try_tcp(second, OUTSIDE_PRIVATE, PORT), 0);
    cr_expect_eq(access(NODE_DIR "/rules/1", F_OK), 0);

    auto_fd int third = next_in_first_slot(OPEN);
    cr_expect_eq(try_tcp(third, OUTSIDE_PUBLIC, PORT), 0);
    cr_expect_eq(access(NODE_DIR "/rules/1", F_OK), -1);
}

Test(restriction, a_forbidden_flow_carries_nothing_in_either_direction)
{
    auto_fd int guest = next_in_first_slot(OPEN);
    auto_fd int server = socket_in(world.outside, SOCK_DGRAM, OUTSIDE_PUBLIC, PORT);
    auto_fd int client = socket_in(guest, SOCK_DGRAM, NULL, 0);
    cr_assert_eq(socket_connect(client, OUTSIDE_PUBLIC, PORT, PATIENCE_MS), 0);
    say(client, "before");
    hear_and_turn(server, "before");

    MUST(network_set_egress(world.net, "a", ONLY(OUTSIDE_PRIVATE), &err));
    say(server, "in");
    cr_expect(is_silent(client));
    say(client, "out");
    cr_expect(is_silent(server));
}

Test(restriction, a_policy_that_cannot_be_written_closes_the_link)
{
    UNUSED auto_fd int listener = socket_in(world.outside, SOCK_STREAM, NULL, PORT);
    auto_fd int guest = next_in_first_slot(OPEN);
    cr_assert_eq(rmdir(NODE_DIR "/rules"), 0);

    struct error failure;
    cr_assert_eq(network_set_egress(world.net, "a", ONLY(OUTSIDE_PUBLIC), &failure), -1);
    cr_expect_eq(try_tcp(guest, OUTSIDE_PUBLIC, PORT), ECONNREFUSED);
    cr_expect_eq(try_tcp(guest, OUTSIDE_PRIVATE, PORT), ECONNREFUSED);
}
