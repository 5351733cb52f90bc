#include "policy/cleanup.h"

#include <criterion/criterion.h>

#include "base/text.h"

#define NOW_MS INT64_C(1896091200000)
#define NOW "2030-01-31T12:00:00Z"
#define PAST "2030-01-31T11:59:59Z"
#define FUTURE "2030-01-31T12:00:01Z"
#define MINE "owner_lane=ci"
#define DONE "task_status=finished"

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_DIGEST "f123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct work pushed = { WORK_PUSHED }, unpushed = { WORK_UNPUSHED, "/w has a stash" },
                         recovered = { WORK_UNPUSHED, .recovered_ms = NOW_MS },
                         unknown = { WORK_UNKNOWN, "it took too long", .recovered_ms = NOW_MS };

/* The call names the tasks "t1" and "", and by default the owner MINE. */
static const struct {
    const char *metadata[5];
    enum cleanup_rule rule;
    const char *said;
    const struct work *work;
    const char *owner[3];
    bool is_overdue, needs_survey;
} cases[] = {
    /* Ownership */
    { { NULL }, RULE_UNOWNED, "no metadata" },
    { { "paddock.type=small" }, RULE_UNOWNED, .owner = { "paddock.type=small" } },
    { { DONE }, RULE_FOREIGN },
    { { "owner_lane=ci2", DONE }, RULE_FOREIGN },
    { { "owner_lane=CI", "expires_at=" PAST }, RULE_FOREIGN },
    { { MINE, DONE }, RULE_FOREIGN, .owner = { MINE, "repo=a" } },
    { { MINE, "repo=a", DONE }, RULE_FINISHED, .owner = { MINE, "repo=a" } },
    { { "a=b", DONE }, RULE_FOREIGN, .owner = { "owner_lane=" } },

    /* Tasks */
    { { MINE }, RULE_ACTIVE, "no expires_at" },
    { { MINE, "task_id=t1" }, RULE_FINISHED, "task t1 is finished" },
    { { MINE, "task_id=t10" }, RULE_ACTIVE },
    { { MINE, "task_id=" }, RULE_ACTIVE },
    { { MINE, DONE }, RULE_FINISHED, "task_status is finished" },
    { { MINE, "task_status=unfinished" }, RULE_ACTIVE },
    { { MINE, DONE, "expires_at=" FUTURE }, RULE_FINISHED },

    /* Expiry */
    { { MINE, "expires_at=" PAST }, RULE_EXPIRED, "expired at 2030-01-31T11:59:59" },
    { { MINE, "expires_at=" NOW }, RULE_EXPIRED },
    { { MINE, "expires_at=" FUTURE }, RULE_ACTIVE, "expires at 2030-01-31T12:00:01" },
    { { MINE, "expires_at=2030-01-31 13:59:59.5+02:00" }, RULE_EXPIRED },
    { { MINE, "expires_at=2030-01-31T07:00:01-05:00" }, RULE_ACTIVE },
    { { MINE, "expires_at=1896091199" }, RULE_EXPIRED },
    { { MINE, "expires_at=1896091201" }, RULE_ACTIVE },
    { { MINE, "expires_at=1896091199999" }, RULE_EXPIRED },
    { { MINE, "expires_at=1896091200001" }, RULE_ACTIVE },

    /* Times in doubt */
    { { MINE, "expires_at=yesterday" }, RULE_UNREADABLE_TIME, "expires_at is unreadable" },
    { { MINE, "expires_at=2020-01-01T00:00:00" }, RULE_UNREADABLE_TIME },
    { { MINE, "expires_at=2020-01-01" }, RULE_UNREADABLE_TIME },
    { { MINE, "expires_at=3600" }, RULE_UNREADABLE_TIME },
    { { MINE, "expires_at=" }, RULE_UNREADABLE_TIME },
    { { MINE, DONE, "expires_at=soon" }, RULE_FINISHED, "expires_at is unreadable" },
    { { MINE, "expires_at=" PAST, "kept_until=Friday" },
      RULE_UNREADABLE_TIME,
      "kept_until is unreadable",
      &pushed },

    /* Kept */
    { { MINE, "kept_reason=x" }, RULE_ACTIVE, .work = &pushed },
    { { MINE, DONE, "kept_reason=x" }, RULE_KEPT, "not been surveyed", .needs_survey = true },
    { { MINE, DONE, "kept_reason=" }, RULE_KEPT, "/w has a stash", &unpushed },
    { { MINE, DONE, "kept_until=" FUTURE }, RULE_KEPT, .work = &unpushed },
    { { MINE, DONE, "kept_reason=x" }, RULE_KEPT, "it took too long", &unknown },
    { { MINE, DONE, "kept_reason=x" }, RULE_FINISHED, "is pushed", &pushed },
    { { MINE, DONE, "kept_until=" FUTURE }, RULE_FINISHED, "was recovered", &recovered },
    { { MINE, "expires_at=" PAST, "kept_reason=x" }, RULE_KEPT, .work = &unpushed },
    { { MINE, "expires_at=" PAST, "kept_reason=x" }, RULE_EXPIRED, .work = &recovered },
    { { MINE, "expires_at=" PAST, "kept_until=" FUTURE }, RULE_POSTPONED, "kept until", &pushed },
    { { MINE, DONE }, RULE_FINISHED, .work = &unpushed },

    /* Overdue */
    { { MINE, "kept_until=" PAST }, RULE_ACTIVE, "overdue since", .is_overdue = true },
    { { MINE, "expires_at=" PAST, "kept_until=" PAST },
      RULE_KEPT,
      "overdue since",
      &unpushed,
      .is_overdue = true },
    { { MINE, "expires_at=" PAST, "kept_until=" PAST },
      RULE_EXPIRED,
      .work = &pushed,
      .is_overdue = true },
};

static struct pairs pairs_of(const char *const *texts, struct arena *arena)
{
    struct pairs pairs = { 0 };
    for (; *texts; texts++) {
        char *value = arena_strdup(arena, *texts);
        const char *key = strsep(&value, "=");
        pairs_add(arena, &pairs, key, value);
    }
    return pairs;
}

Test(cleanup, every_rule)
{
    static const char *const finished[] = { "t1", "" }, *const mine[] = { MINE, NULL };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_arena struct arena arena = { 0 };
        const struct cleanup_request request = {
            pairs_of(cases[i].owner[0] ? cases[i].owner : mine, &arena),
            finished,
            ARRAY_LEN(finished),
        };
        const struct pairs metadata = pairs_of(cases[i].metadata, &arena);
        struct verdict verdict = cleanup_judge(&request, &metadata, cases[i].work, NOW_MS, &arena);

        cr_expect_eq(verdict.rule, cases[i].rule, "row %zu: %s", i, verdict.reason);
        cr_expect(strstr(verdict.reason, cases[i].said ?: ""), "row %zu: %s", i, verdict.reason);
        cr_expect_eq(verdict.is_overdue, cases[i].is_overdue, "row %zu", i);
        cr_expect_eq(verdict.needs_survey, cases[i].needs_survey, "row %zu", i);
    }
}

Test(cleanup, an_empty_filter_matches_nothing)
{
    auto_arena struct arena arena = { 0 };
    const struct pairs metadata = pairs_of((const char *[]){ MINE, DONE, NULL }, &arena);
    const struct cleanup_request request = { 0 };
    cr_expect_eq(cleanup_judge(&request, &metadata, NULL, NOW_MS, &arena).rule, RULE_FOREIGN);
}

Test(cleanup, the_recovered_mark_lasts_as_long_as_the_digest)
{
    struct work work = { 0 };
    work_take_survey(&work, DIGEST "\n/w has a stash\n", 1);
    cr_expect_str_eq(work.detail, "/w has a stash");
    cr_expect_not(work_is_saved(&work));

    work.recovered_ms = 2;
    work_take_survey(&work, "sh: git: not found\n", 3);
    cr_expect_not(work_is_saved(&work));
    work_take_survey(&work, DIGEST "\n/w has a stash\n", 4);
    cr_expect(work_is_saved(&work));
    work_take_survey(&work, OTHER_DIGEST "\n/w has a stash\n", 5);
    cr_expect_not(work_is_saved(&work));
    work_take_survey(&work, OTHER_DIGEST "\n", 6);
    cr_expect_eq(work.standing, WORK_PUSHED);
}
