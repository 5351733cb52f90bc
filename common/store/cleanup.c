#include "store/cleanup.h"

#include "base/clock.h"
#include "store/operations.h"
#include "store/query.h"
#include "store/revocations.h"
#include "wire/work.h"

int store_sandbox_relock(struct store *db, struct sandbox *sandbox, struct arena *arena,
                         struct error *err)
{
    const char *id = sandbox->id;
    if (store_sandbox_lock(db, id, err) < 0 ||
        store_sandbox_find(db, sandbox->tenant_id, sandbox->region, id, arena, sandbox, err) < 0)
        return -1;
    if (sandbox->killed_by)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found: it was killed", id);
    return 0;
}

int store_metadata_put(struct store *db, const struct sandbox *sandbox, struct error *err)
{
    static const char sql[] =
        "UPDATE sandboxes SET metadata = $2, added_metadata = $3 WHERE id = $1";
    return store_change(
        db, sql,
        PARAMS(P_TEXT(sandbox->id), P_PAIRS(&sandbox->metadata), P_PAIRS(&sandbox->added_metadata)),
        err);
}

int store_survey_is_open(struct store *db, const char *sandbox_id, struct error *err)
{
    static const char sql[] =
        "SELECT FROM operations WHERE sandbox_id = $1 AND state <> 'done' AND kind = 'survey'"
        " LIMIT 1";
    return store_run(db, sql, PARAMS(P_TEXT(sandbox_id)), err);
}

struct sandbox_filter cleanup_filter(const char *tenant_id, const struct pairs *owner,
                                     const char *region)
{
    static const char *const live[] = { "running", "paused" };
    return (struct sandbox_filter){ tenant_id, live, ARRAY_LEN(live), .metadata = owner,
                                    .region = region };
}

struct verdict sandbox_verdict(const struct cleanup_request *request, const struct sandbox *sandbox,
                               bool was_surveyed, struct arena *arena)
{
    int64_t now_ms = clock_unix_ms();
    struct work work = work_of_message(sandbox->status->work);
    bool is_paused = sandbox->status->state == CONTROL__STATE__PAUSED;
    if (is_paused && !work.is_final)
        work_take_failure(&work, WORK_PAUSED_UNSURVEYED, now_ms);
    return cleanup_judge(request, &sandbox->metadata, is_paused || was_surveyed ? &work : NULL,
                         now_ms, arena);
}

static int order_kill(struct store *db, const struct cleaner *cleaner,
                      const struct sandbox *sandbox, int64_t *id, struct error *err)
{
    Control__Kill kill = CONTROL__KILL__INIT;
    kill.reason = END_BY_CLEANUP;
    Control__Operation operation = OPERATION(KILL, kill, &kill);
    struct intent intent = { sandbox->id, &operation, .request_id = cleaner->request_id };

    /* The revocation ends its open connections even if its node is away. */
    if (store_sandbox_condemn(db, sandbox->id, cleaner->name, err) < 0 ||
        store_revocation_add(db, sandbox->id, sandbox->tenant_id, sandbox->region, err) < 0)
        return -1;
    return store_operation_add(db, &intent, id, err);
}

static int order_end_if_saved(struct store *db, const struct cleaner *cleaner,
                              const struct sandbox *sandbox, int64_t *id, struct error *err)
{
    Control__Survey survey = CONTROL__SURVEY__INIT;
    survey.ends_if_saved = true;
    Control__Operation operation = OPERATION(SURVEY, survey, &survey);
    struct intent intent = { sandbox->id, &operation, .request_id = cleaner->request_id,
                             .timeout_ms = SURVEY_TIMEOUT_MS };
    return store_operation_add(db, &intent, id, err);
}

int store_cleanup_apply(struct store *db, const struct cleaner *cleaner, struct sandbox *sandbox,
                        struct arena *arena, struct cleanup_step *out, struct error *err)
{
    static const char note[] =
        "UPDATE sandboxes SET cleanup_by = $2, cleanup_cause = $3 WHERE id = $1";

    if (store_sandbox_relock(db, sandbox, arena, err) < 0)
        return -1;
    *out = (struct cleanup_step){ sandbox_verdict(&cleaner->request, sandbox, false, arena) };
    if (!verdict_needs_action(&out->verdict))
        return 0;

    if (store_change(db, note,
                     PARAMS(P_TEXT(sandbox->id), P_TEXT(cleaner->name), P_TEXT(out->verdict.cause)),
                     err) < 0)
        return -1;
    return out->verdict.is_kept ? order_end_if_saved(db, cleaner, sandbox, &out->operation_id, err)
                                : order_kill(db, cleaner, sandbox, &out->operation_id, err);
}
