#include "policy/cleanup.h"

#include "base/clock.h"
#include "base/text.h"

struct moment {
    enum {
        ABSENT,
        UNREADABLE,
        PAST,
        FUTURE
    } when;
    int64_t unix_ms;
    struct error problem;
};

static struct moment moment_of(const struct pairs *metadata, const char *key, int64_t now_ms)
{
    struct moment moment = { ABSENT };
    const char *text = pairs_get(metadata, key);
    if (!text)
        return moment;
    if (time_parse(text, &moment.unix_ms, &moment.problem) == 0) {
        moment.when = moment.unix_ms <= now_ms ? PAST : FUTURE;
    } else {
        moment.when = UNREADABLE;
        error_format_wrap(&moment.problem, "%s is unreadable", key);
    }
    return moment;
}

bool is_kept_key(const char *key)
{
    return text_equal(key, "kept_reason") || text_equal(key, "kept_until");
}

bool metadata_is_kept(const struct pairs *metadata)
{
    for (size_t i = 0; i < metadata->count; i++) {
        if (is_kept_key(metadata->items[i].key))
            return true;
    }
    return false;
}

bool metadata_is_overdue(const struct pairs *metadata, int64_t now_ms)
{
    return moment_of(metadata, "kept_until", now_ms).when == PAST;
}

static bool has_labels(const struct pairs *metadata)
{
    for (size_t i = 0; i < metadata->count; i++) {
        if (!text_after(metadata->items[i].key, OPTION_PREFIX))
            return true;
    }
    return false;
}

static bool is_owned_by(const struct pairs *metadata, const struct pairs *owner)
{
    for (size_t i = 0; i < owner->count; i++) {
        if (!text_equal(pairs_get(metadata, owner->items[i].key), owner->items[i].value))
            return false;
    }
    return owner->count > 0;
}

/* Why its task counts as finished, or NULL. */
static const char *finish_of(const struct cleanup_request *request, const struct pairs *metadata,
                             struct arena *arena)
{
    const char *task = pairs_get(metadata, "task_id");
    for (size_t i = 0; !text_is_empty(task) && i < request->finished_count; i++) {
        if (text_equal(task, request->finished[i]))
            return arena_printf(arena, "task %s is finished", task);
    }
    return text_equal(pairs_get(metadata, "task_status"), "finished") ? "task_status is finished"
                                                                      : NULL;
}

static const char *say_time(struct arena *arena, const char *words, const struct moment *moment)
{
    return arena_printf(arena, "%s %s", words, time_format(moment->unix_ms).text);
}

static struct verdict judge_expiry(const struct moment *expiry, const struct moment *kept_until,
                                   struct arena *arena)
{
    if (expiry->when == ABSENT)
        return (struct verdict){ RULE_ACTIVE,
                                 "its task is not finished, and it has no expires_at" };
    if (expiry->when == FUTURE)
        return (struct verdict){ RULE_ACTIVE, say_time(arena, "it expires at", expiry) };
    if (expiry->when == UNREADABLE)
        return (struct verdict){ RULE_UNREADABLE_TIME, "it never counts as expired" };
    if (kept_until->when == UNREADABLE)
        return (struct verdict){ RULE_UNREADABLE_TIME, "it may be kept past its expiry" };
    if (kept_until->when == FUTURE)
        return (struct verdict){ RULE_POSTPONED,
                                 say_time(arena, "it has expired, but is kept until", kept_until) };
    return (struct verdict){ RULE_EXPIRED, say_time(arena, "it expired at", expiry) };
}

static void add_reason(struct verdict *verdict, const char *more, struct arena *arena)
{
    verdict->reason = arena_printf(arena, "%s; %s", verdict->reason, more);
}

static const char *describe_work(const struct work *work, struct arena *arena)
{
    if (!work)
        return "its work has not been surveyed";
    if (work->standing == WORK_PUSHED)
        return "its work is pushed";
    if (work_is_saved(work))
        return arena_printf(arena, "its work was recovered at %s",
                            time_format(work->recovered_ms).text);
    if (work->standing == WORK_UNPUSHED)
        return arena_printf(arena, "its work is neither recovered nor pushed: %s", work->detail);
    return arena_printf(arena, "its work could not be surveyed: %s", work->detail);
}

static void judge_work(struct verdict *verdict, const struct work *work, struct arena *arena)
{
    bool is_saved = work && work_is_saved(work);
    verdict->reason = arena_printf(arena, "%s; it is kept, %s %s", verdict->reason,
                                   is_saved ? "but" : "and", describe_work(work, arena));
    verdict->needs_survey = !work;
    if (!is_saved)
        verdict->rule = RULE_KEPT;
}

struct verdict cleanup_judge(const struct cleanup_request *request, const struct pairs *metadata,
                             const struct work *work, int64_t now_ms, struct arena *arena)
{
    if (!has_labels(metadata))
        return (struct verdict){ RULE_UNOWNED, "it has no metadata: ask whoever created it" };
    if (!is_owned_by(metadata, &request->owner))
        return (struct verdict){ RULE_FOREIGN, "it does not match the owner filter" };

    const struct moment expiry = moment_of(metadata, "expires_at", now_ms),
                        kept_until = moment_of(metadata, "kept_until", now_ms);
    const char *finish = finish_of(request, metadata, arena);
    struct verdict verdict = finish ? (struct verdict){ RULE_FINISHED, finish }
                                    : judge_expiry(&expiry, &kept_until, arena);
    verdict.cause = verdict_kills(&verdict) ? verdict.reason : NULL;
    verdict.is_kept = metadata_is_kept(metadata);
    verdict.is_overdue = kept_until.when == PAST;

    if (verdict.cause && verdict.is_kept)
        judge_work(&verdict, work, arena);
    if (verdict.is_overdue && !verdict_kills(&verdict))
        add_reason(&verdict, say_time(arena, "it is overdue since", &kept_until), arena);
    if (expiry.when == UNREADABLE)
        add_reason(&verdict, expiry.problem.message, arena);
    if (kept_until.when == UNREADABLE)
        add_reason(&verdict, kept_until.problem.message, arena);
    return verdict;
}

const char *cleanup_rule_name(enum cleanup_rule rule)
{
    static const char *const names[] = {
        [RULE_UNOWNED] = "unowned",     [RULE_FOREIGN] = "foreign",
        [RULE_ACTIVE] = "active",       [RULE_UNREADABLE_TIME] = "unreadable_time",
        [RULE_POSTPONED] = "postponed", [RULE_KEPT] = "kept",
        [RULE_FINISHED] = "finished",   [RULE_EXPIRED] = "expired",
        [RULE_FORBIDDEN] = "forbidden", [RULE_FAILED] = "failed",
    };
    return names[rule];
}
