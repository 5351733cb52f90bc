#include "cleanup.h"

#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "store/audit.h"
#include "store/cleanup.h"
#include "store/cleanup_policies.h"

#define LOOK_EVERY_MS 1000
#define STEP_MS 50
#define STEP_SANDBOXES 200

static int audit(struct store *db, const struct cleanup_run *run, const struct cleaner *cleaner,
                 const char *sandbox_id, struct error *err)
{
    const struct audit_entry entry = {
        .tenant_id = run->tenant_id,
        .region = run->region,
        .key_id = run->key_id,
        .via = cleaner->name,
        .request_id = cleaner->request_id,
        .action = "sandbox.cleanup",
        .sandbox_id = sandbox_id,
        .subject = "",
        .is_done = true,
    };
    return store_audit_begin(db, &entry, &(struct audit_mark){ 0 }, err);
}

static int act(struct store *db, const struct cleanup_run *run, const struct cleaner *cleaner,
               struct sandbox *sandbox, struct arena *arena, struct cleanup_step *step,
               struct error *err)
{
    int is_open = step->verdict.is_kept ? store_survey_is_open(db, sandbox->id, err) : 0;
    if (is_open != 0)
        return is_open < 0 ? -1 : 0;
    if (store_cleanup_apply(db, cleaner, sandbox, arena, step, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!step->operation_id)
        return 0;
    log_info("%s, sandbox %s: %s", cleaner->name, sandbox->id,
             cleanup_rule_name(step->verdict.rule));
    return audit(db, run, cleaner, sandbox->id, err);
}

static int visit(struct store *db, struct cleanup_run *run, const struct cleaner *cleaner,
                 struct sandbox *sandbox, struct arena *arena, struct error *err)
{
    struct cleanup_step step = { sandbox_verdict(&cleaner->request, sandbox, false, arena) };
    if (verdict_needs_action(&step.verdict) &&
        act(db, run, cleaner, sandbox, arena, &step, err) < 0)
        return -1;
    bool is_killed = step.operation_id && verdict_kills(&step.verdict);
    run->tally.killed += is_killed;
    run->tally.spared += !is_killed;
    run->tally.overdue += !is_killed && step.verdict.is_overdue;
    run->after = (struct position){ sandbox->created_us, sandbox->id };
    return 0;
}

static int advance(struct store *db, struct cleanup_run *run, struct arena *arena,
                   struct error *err)
{
    const struct sandbox_filter filter = cleanup_filter(run->tenant_id, &run->owner, run->region);
    const struct page page = { run->after, STEP_SANDBOXES, .oldest_first = true };
    struct sandbox *sandboxes;
    size_t count, visited = 0;
    if (store_sandboxes_list(db, &filter, &page, arena, &sandboxes, &count, err) < 0)
        return -1;

    const struct id request_id = id_new();
    const struct cleaner cleaner = { { run->owner },
                                     arena_printf(arena, "policy:%s", run->name),
                                     request_id.text };
    for (int64_t deadline = deadline_in(STEP_MS); visited < count && deadline_left_ms(deadline);) {
        if (visit(db, run, &cleaner, &sandboxes[visited++], arena, err) < 0)
            return -1;
    }
    if (visited == count && count < STEP_SANDBOXES)
        run->after = (struct position){ 0 };
    return store_cleanup_run_save(db, run, err);
}

int cleanup_step(struct scheduler *scheduler, struct error *err)
{
    if (deadline_left_ms(scheduler->next_cleanup) > 0)
        return 0;

    auto_arena struct arena arena = { 0 };
    struct cleanup_run run;
    int due = store_cleanup_run_next(scheduler->db, scheduler->settings.region, &arena, &run, err);
    if (due <= 0) {
        scheduler->next_cleanup = deadline_in(LOOK_EVERY_MS);
        return due;
    }
    scheduler_wake_in(scheduler, 0);
    return advance(scheduler->db, &run, &arena, err);
}
