#include <unistd.h>

#include "base/id.h"
#include "process/spawn.h"
#include "scratch.h"

static const struct cgroup_limits limits = { .cpu_count = 1, .memory_mib = 64, .max_tasks = 20 };
static struct error err;

TestSuite(cgroup, .init = scratch_begin, .fini = scratch_end, .timeout = 60);

Test(cgroup, what_a_helper_leaves_behind_is_killed_even_when_frozen)
{
    struct cgroup parent, group;
    auto_free char *name = xasprintf("paddock-test-%s", id_new().text);
    assert_ok(cgroup_find_parent(CGROUP_ROOT, &parent, &err));
    cgroup_name_child(&parent, name, &group);
    assert_ok(cgroup_create(&group, &limits, &err));

    auto_buffer struct buffer text = { 0 };
    const char *argv[] = { "/bin/sh", "-c", "sleep 60 & echo $!", NULL };
    struct spawn spawn = {
        .argv = argv, .cgroup = &group, .patience = patience_brief(), .text = &text
    };
    cr_expect_eq(spawn_run(&spawn, &err), 0, "%s", err.message);
    cr_expect(cgroup_has_process(&group, (pid_t)strtol(buffer_text(&text), NULL, 10)));
    cr_expect_not(cgroup_has_process(&group, getpid()));
    cr_expect_eq(cgroup_freeze(&group, &err), 0, "%s", err.message);

    assert_ok(cgroup_destroy(&group, &err));
    assert_ok(cgroup_destroy(&group, &err));
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++)
        cr_assert_lt(access(group.dirs[role], F_OK), 0);
}

/* A host has one version, so the files of version 2 are stood in for. */
Test(cgroup, version_2_gets_its_own_file_names_and_units)
{
    static const char *const files[][2] = {
        { "v2/cgroup.subtree_control", "" },
        { "v2/g/memory.max", "" },
        { "v2/g/memory.swap.max", "" },
        { "v2/g/cpu.max", "" },
        { "v2/g/pids.max", "" },
        { "v2/g/cpu.stat", "usage_usec 1500\nuser_usec 1000\n" },
        { "v2/g/memory.current", "9000\n" },
        { "v2/g/memory.stat", "anon 6000\ninactive_file 1000\nactive_file 2000\n" },
        { "v2/g/memory.events", "max 9\noom 3\noom_kill 2\noom_group_kill 0\n" },
        { "v2/g/pids.events", "max 7\n" },
    };
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        scratch_write(files[i][0], files[i][1]);

    struct cgroup parent, group;
    assert_ok(cgroup_find_parent("v2", &parent, &err));
    cgroup_name_child(&parent, "g", &group);
    assert_ok(cgroup_create(&group, &limits, &err));
    scratch_expect("v2/cgroup.subtree_control", "+cpu +memory +pids");
    scratch_expect("v2/g/memory.max", "67108864");
    scratch_expect("v2/g/memory.swap.max", "0");
    scratch_expect("v2/g/cpu.max", "100000");
    scratch_expect("v2/g/pids.max", "20");

    struct cgroup_usage usage;
    assert_ok(cgroup_measure(&group, &usage, &err));
    cr_assert(usage.cpu_us == 1500 && usage.memory_bytes == 6000);
    cr_assert(usage.oom_kills == 2 && usage.refused_forks == 7);
}

Test(cgroup, a_named_parent_lies_at_the_top_and_hands_its_controllers_on)
{
    scratch_write("v2/cgroup.subtree_control", "");
    scratch_write("v2/paddock/cgroup.subtree_control", "");

    struct cgroup parent;
    assert_ok(cgroup_make_parent("v2", "/paddock", &parent, &err));
    cr_assert_str_eq(parent.dirs[CGROUP_PIDS], "v2/paddock");
    scratch_expect("v2/cgroup.subtree_control", "+cpu +memory +pids");
    scratch_expect("v2/paddock/cgroup.subtree_control", "+cpu +memory +pids");

    static const char *const bad[] = { "", "/", "..", "a/b" };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_fails(cgroup_make_parent("v2", bad[i], &parent, &err) < 0, ERR_INVALID, "one name");
}

Test(cgroup, a_host_without_controllers_is_told_which)
{
    struct cgroup parent;
    assert_fails(cgroup_find_parent("none", &parent, &err) < 0, ERR_UNSUPPORTED, "memory");
}
