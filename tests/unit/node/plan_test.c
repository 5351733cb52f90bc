/* A recipe's steps, as the node plans them before it runs any. */
#include <limits.h>

#include "build/plan.h"
#include "process/spawn.h"
#include "scratch.h"

static struct arena arena;
static struct planned_step last;
static struct error err;

static void begin(void)
{
    build__context__init(&last.context);
}

static void end(void)
{
    arena_release(&arena);
}

TestSuite(plan, .init = begin, .fini = end, .timeout = 60);

static int plan(Build__Kind kind, const char *const *args)
{
    Build__Step step = BUILD__STEP__INIT;
    step.kind = kind;
    step.args = (char **)args;
    while (args[step.n_args])
        step.n_args++;
    struct planned_step next;
    if (plan_step(&last, &step, &arena, &next, &err) < 0)
        return -1;
    last = next;
    return 0;
}

static const char *letters(size_t count)
{
    return memset(arena_alloc(&arena, count + 1), 'x', count);
}

Test(plan, each_step_sees_what_those_before_it_have_set)
{
    assert_ok(plan(BUILD__KIND__USER, WORDS("ada:staff")));
    assert_ok(plan(BUILD__KIND__ENV, WORDS("A", "1", "B", "$HOME")));
    assert_ok(plan(BUILD__KIND__ENV, WORDS("A", "${A}2")));
    assert_ok(plan(BUILD__KIND__WORKDIR, WORDS("app")));
    assert_ok(plan(BUILD__KIND__WORKDIR, WORDS("v$A")));

    cr_assert_eq(last.context.n_env, 2);
    cr_expect_str_eq(last.context.env[0], "A=12");
    cr_expect_str_eq(last.context.env[1], "B=/home/ada");
    cr_expect_str_eq(last.context.workdir, "/home/ada/app/v12");
}

Test(plan, a_short_recipe_cannot_expand_to_more_than_16_mib)
{
    assert_ok(plan(BUILD__KIND__ENV, WORDS("A", letters(64 * KIB))));
    const char *copies[2 * 127 + 1] = { 0 };
    for (size_t i = 0; i + 1 < ARRAY_LEN(copies); i++)
        copies[i] = i % 2 ? "$A" : "B";
    assert_ok(plan(BUILD__KIND__ENV, copies));
    assert_ok(plan(BUILD__KIND__ENV, copies));
    assert_fails(plan(BUILD__KIND__ENV, WORDS("B", "$A")) < 0, ERR_INVALID, "exceed 16 MiB");
}

Test(plan, what_later_steps_repeat_stays_short)
{
    assert_ok(plan(BUILD__KIND__WORKDIR, WORDS("/")));
    assert_ok(plan(BUILD__KIND__WORKDIR, WORDS(letters(PATH_MAX - 4))));
    assert_fails(plan(BUILD__KIND__WORKDIR, WORDS("ab")) < 0, ERR_INVALID, "4095 bytes");
    assert_ok(plan(BUILD__KIND__WORKDIR, WORDS("a")));

    assert_ok(plan(BUILD__KIND__USER, WORDS(letters(255))));
    assert_fails(plan(BUILD__KIND__USER, WORDS(letters(256))) < 0, ERR_INVALID, "255 bytes");
}
