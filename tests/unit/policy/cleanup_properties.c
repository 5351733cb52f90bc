/* What holds for any metadata, any request and any state of the work. */
#include "../chance.h"
#include "base/clock.h"
#include "base/text.h"
#include "policy/cleanup.h"

#define CASES 20000
#define NOW_MS INT64_C(1896091200000)

TestSuite(cleanup_properties, .init = chance_begin, .timeout = 60);

struct moment {
    const char *text; /* NULL: absent */
    bool is_readable;
    int64_t unix_ms;
};

struct scene {
    struct arena arena;
    struct cleanup_request request;
    struct pairs metadata;
    struct moment expiry, kept_until;
    struct work survey;
    const struct work *work;
    /* As they were chosen, and not as the code under test reads them. */
    bool is_owned, is_finished, is_kept, is_saved;
};

#define auto_scene __attribute__((cleanup(scene_release)))

static void scene_release(struct scene *scene)
{
    arena_release(&scene->arena);
}

static struct moment any_moment(struct arena *arena)
{
    if (one_in(3))
        return (struct moment){ 0 };
    if (one_in(4))
        return (
            struct moment){ ONE_OF("", "soon", "2020-01-01", "2020-01-01T00:00:00", "0", "-1") };
    int64_t unix_ms = NOW_MS + ONE_OF(-86400000, -1000, -1, 0, 1, 1000, 86400000);
    return (struct moment){ one_in(2) ? arena_strdup(arena, time_format(unix_ms).text)
                                      : arena_printf(arena, "%lld", (long long)unix_ms),
                            true, unix_ms };
}

/* Returns the value, which may be NULL for none. */
static const char *label(struct scene *scene, const char *key, const char *value)
{
    if (value)
        pairs_add(&scene->arena, &scene->metadata, key, value);
    return value;
}

static void choose_owner(struct scene *scene)
{
    const char *lane = label(scene, "lane", ONE_OF("ci", "ci", "ci", "ci", "CI", "ci2", "", NULL));
    const char *repo = label(scene, "repo", ONE_OF("a", "a", "b", NULL));
    label(scene, "paddock.type", ONE_OF("small", NULL));
    bool by_lane = !one_in(8), by_repo = one_in(4);
    if (by_lane)
        pairs_add(&scene->arena, &scene->request.owner, "lane", "ci");
    if (by_repo)
        pairs_add(&scene->arena, &scene->request.owner, "repo", "a");
    scene->is_owned = (by_lane || by_repo) && (!by_lane || text_equal(lane, "ci")) &&
                      (!by_repo || text_equal(repo, "a"));
}

static void choose_task(struct scene *scene)
{
    static const char *const finished[] = { "t1", "" };
    scene->request.finished = finished;
    scene->request.finished_count = below(3);
    const char *task = label(scene, "task_id", ONE_OF("t1", "t10", "", NULL));
    const char *status = label(scene, "task_status", ONE_OF("finished", "unfinished", NULL, NULL));
    scene->is_finished = text_equal(status, "finished") ||
                         (scene->request.finished_count > 0 && text_equal(task, "t1"));
}

static void choose_scene(struct scene *scene)
{
    choose_owner(scene);
    choose_task(scene);
    scene->expiry = any_moment(&scene->arena);
    label(scene, "expires_at", scene->expiry.text);
    scene->kept_until = one_in(2) ? any_moment(&scene->arena) : (struct moment){ 0 };
    scene->is_kept = label(scene, "kept_until", scene->kept_until.text);
    scene->is_kept |= label(scene, "kept_reason", ONE_OF("review", "", NULL, NULL, NULL)) != NULL;

    scene->survey.standing = ONE_OF(WORK_UNKNOWN, WORK_UNPUSHED, WORK_PUSHED);
    scene->survey.recovered_ms = ONE_OF(NOW_MS, 0);
    scene->work = one_in(4) ? NULL : &scene->survey;
    scene->is_saved = scene->work && scene->survey.standing != WORK_UNKNOWN &&
                      (scene->survey.standing == WORK_PUSHED || scene->survey.recovered_ms);
}

static struct verdict judge(struct scene *scene, int64_t now_ms)
{
    return cleanup_judge(&scene->request, &scene->metadata, scene->work, now_ms, &scene->arena);
}

static bool kills(struct scene *scene, int64_t now_ms)
{
    struct verdict verdict = judge(scene, now_ms);
    return verdict_kills(&verdict);
}

static bool has_passed(struct moment moment)
{
    return moment.is_readable && moment.unix_ms <= NOW_MS;
}

Test(cleanup_properties, it_kills_exactly_what_is_owned_due_and_safe_to_lose)
{
    int seen[RULE_FORBIDDEN] = { 0 };
    for (int i = 0; i < CASES; i++) {
        auto_scene struct scene scene = { 0 };
        choose_scene(&scene);
        bool has_expired =
            has_passed(scene.expiry) && (!scene.kept_until.text || has_passed(scene.kept_until));
        bool is_due = scene.is_owned && (scene.is_finished || has_expired);

        struct verdict verdict = judge(&scene, NOW_MS);
        cr_assert_eq(verdict_kills(&verdict), is_due && (!scene.is_kept || scene.is_saved),
                     "case %d: %s", i, verdict.reason);
        cr_assert_eq(verdict.needs_survey, is_due && scene.is_kept && !scene.work, "case %d", i);
        cr_assert(!text_is_empty(verdict.reason), "case %d", i);
        seen[verdict.rule]++;
    }
    for (size_t rule = RULE_FOREIGN; rule < ARRAY_LEN(seen); rule++)
        cr_expect_gt(seen[rule], 0, "no case was %s", cleanup_rule_name(rule));
}

Test(cleanup_properties, what_is_due_stays_due)
{
    for (int i = 0; i < CASES; i++) {
        auto_scene struct scene scene = { 0 };
        choose_scene(&scene);
        int64_t later_ms = NOW_MS + ONE_OF(1, 1000, 86400000);
        cr_assert(!kills(&scene, NOW_MS) || kills(&scene, later_ms), "case %d", i);
    }
}

Test(cleanup_properties, more_caution_never_kills_more)
{
    for (int i = 0; i < CASES; i++) {
        auto_scene struct scene scene = { 0 };
        choose_scene(&scene);
        bool killed = kills(&scene, NOW_MS);
        switch (below(4)) {
        case 0:
            label(&scene, "kept_reason", "second thoughts");
            break;
        case 1:
            scene.work = NULL;
            break;
        case 2:
            scene.request.finished_count = 0;
            break;
        default:
            label(&scene, "expires_at", "garbled");
        }
        cr_assert(killed || !kills(&scene, NOW_MS), "case %d", i);
    }
}

Test(cleanup_properties, the_order_of_the_keys_does_not_matter)
{
    for (int i = 0; i < CASES; i++) {
        auto_scene struct scene scene = { 0 };
        choose_scene(&scene);
        const char *before = judge(&scene, NOW_MS).reason;
        struct pair *items = scene.metadata.items;
        for (size_t left = scene.metadata.count; left > 1; left--) {
            struct pair *other = &items[below(left)], last = items[left - 1];
            items[left - 1] = *other;
            *other = last;
        }
        cr_assert_str_eq(judge(&scene, NOW_MS).reason, before, "case %d", i);
    }
}
