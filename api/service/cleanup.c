#include "service/cleanup.h"

#include "base/text.h"
#include "service/operation.h"
#include "store/cleanup.h"

#define PAGE 500
#define MAX_NAMED 10000

#define AT(member) offsetof(struct cleanup_args, member)

static const struct field cleanup_fields[] = {
    OWNER_FIELD(struct cleanup_args),
    { "finished", FIELD_LIST, AT(finished), "Values of task_id whose tasks are finished.",
      .max = MAX_NAMED },
    { "apply", FIELD_BOOL, AT(apply), "True kills them. By default it is a dry run." },
    { "sandbox_ids", FIELD_LIST, AT(sandbox_ids),
      "Unless empty, only these are considered, such as those of a dry run.", "sandboxIDs",
      .max = MAX_NAMED },
    { "region", FIELD_TEXT, AT(region), "Only those in this region." },
    { 0 },
};

const struct action cleanup_action = {
    "sandbox.cleanup",
    "Judge an owner's sandboxes, and with apply kill the finished and expired ones.",
    SCOPE_SANDBOX_WRITE,
    cleanup_fields,
    sizeof(struct cleanup_args),
};

int cleanup_check_owner(const struct pairs *owner, struct error *err)
{
    if (owner->count == 0)
        return error_set(err, ERR_INVALID,
                         "metadata must name an owner, such as owner_lane=ci: "
                         "an empty filter would match every sandbox");
    return 0;
}

/* A finding in the making. */
struct job {
    struct finding finding;
    struct call call; /* for its own row in the audit trail */
    struct pending pending;
    bool is_gone; /* it has ended in some other way meanwhile */
    struct job *next;
};

struct sweep {
    struct call *call;
    const struct cleanup_args *args;
    struct cleaner cleaner;
    struct pairs key_names;
    struct job *jobs;
    size_t count;
};

/* ---- Judging ---- */

static bool is_named(const struct texts *ids, const struct sandbox *sandbox)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (text_equal(ids->items[i], sandbox->id))
            return true;
    }
    return ids->count == 0;
}

static void overrule(struct finding *finding, enum cleanup_rule rule, const struct error *why,
                     struct arena *arena)
{
    finding->verdict.rule = rule;
    finding->verdict.needs_survey = false;
    finding->verdict.reason =
        arena_printf(arena, "%s, but %s", finding->verdict.cause, why->message);
}

static int name_creator(struct sweep *sweep, struct store *db, struct finding *finding,
                        struct error *err)
{
    const char *id = finding->sandbox.created_by;
    finding->creator_name = pairs_get(&sweep->key_names, id);
    if (finding->creator_name)
        return 0;
    if (store_key_name(db, id, sweep->call->arena, &finding->creator_name, err) < 0)
        return -1;
    pairs_add(sweep->call->arena, &sweep->key_names, id, finding->creator_name);
    return 0;
}

static int judge(struct sweep *sweep, struct store *db, const struct sandbox *sandbox,
                 struct error *err)
{
    struct call *call = sweep->call;
    struct job *job = ARENA_NEW(call->arena, struct job, 1);
    struct finding *finding = &job->finding;
    finding->sandbox = *sandbox;
    finding->verdict = sandbox_verdict(&sweep->cleaner.request, sandbox, false, call->arena);
    job->next = sweep->jobs;
    sweep->jobs = job;
    sweep->count++;

    struct error refusal;
    if (verdict_needs_action(&finding->verdict) &&
        caller_check_sandbox(&call->caller, SCOPE_SANDBOX_WRITE, sandbox->name, sandbox->created_by,
                             &refusal) < 0)
        overrule(finding, RULE_FORBIDDEN, &refusal, call->arena);
    return name_creator(sweep, db, finding, err);
}

/* Leaves the jobs oldest first. */
static int judge_all(struct sweep *sweep, struct error *err)
{
    struct call *call = sweep->call;
    const struct cleanup_args *args = sweep->args;
    struct sandbox_filter filter =
        cleanup_filter(call->caller.tenant_id, &args->owner, args->region);
    filter.name = call->caller.limits.sandbox_name;
    filter.or_unlabelled = true;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    struct page page = { .limit = PAGE };
    for (size_t count = PAGE; count == PAGE;) {
        struct sandbox *items;
        if (store_sandboxes_list(db, &filter, &page, call->arena, &items, &count, err) < 0)
            return -1;
        for (const struct sandbox *sandbox = items; sandbox < items + count; sandbox++) {
            if (is_named(&args->sandbox_ids, sandbox) && judge(sweep, db, sandbox, err) < 0)
                return -1;
            page.after = (struct position){ sandbox->created_us, sandbox->id };
        }
    }
    return 0;
}

/* ---- Acting ---- */

static int submit_survey(struct job *job, struct store *db, struct error *err)
{
    Control__Survey survey = CONTROL__SURVEY__INIT;
    Control__Operation operation = OPERATION(SURVEY, survey, &survey);
    struct intent intent = { job->finding.sandbox.id, &operation };
    return operation_submit(&job->call, db, intent, &job->pending, err);
}

static int submit_end(const struct sweep *sweep, struct job *job, struct store *db,
                      struct error *err)
{
    struct finding *finding = &job->finding;
    struct cleanup_step step;
    if (store_cleanup_apply(db, &sweep->cleaner, &finding->sandbox, job->call.arena, &step, err) <
        0)
        return -1;
    finding->verdict = step.verdict;
    if (!step.operation_id)
        return 0;
    job->pending =
        operation_adopt(step.operation_id, step.verdict.is_kept ? CONTROL__OPERATION__KIND_SURVEY
                                                                : CONTROL__OPERATION__KIND_KILL);
    return call_audit(&job->call, db, finding->sandbox.id, NULL, err);
}

static int submit(const struct sweep *sweep, struct job *job, struct error *err)
{
    auto_store struct store *db = store_acquire(sweep->call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        (sweep->args->apply.value ? submit_end(sweep, job, db, err) : submit_survey(job, db, err)))
        return -1;
    return store_commit(db, err);
}

static int conclude_survey(const struct sweep *sweep, struct job *job, struct error *err)
{
    struct finding *finding = &job->finding;
    struct sandbox now;
    if (operation_await(&job->call, job->pending, err) < 0 ||
        sandbox_recall(&job->call, finding->sandbox.id, &now, err) < 0)
        return -1;

    finding->is_killed =
        sweep->args->apply.value && text_equal(now.status->end_reason, END_BY_CLEANUP);
    /* The node's word on the work, with the metadata that it was judged by. */
    finding->sandbox.status = now.status;
    finding->verdict =
        sandbox_verdict(&sweep->cleaner.request, &finding->sandbox, true, job->call.arena);
    job->is_gone = !finding->is_killed && (now.killed_by || *now.status->end_reason);
    return 0;
}

static int conclude(const struct sweep *sweep, struct job *job, struct error *err)
{
    if (job->finding.verdict.is_kept)
        return conclude_survey(sweep, job, err);
    /* Once committed a kill is certain, so a slow or absent node is no failure. */
    job->finding.is_killed = true;
    operation_await(&job->call, job->pending, &(struct error){ 0 });
    return 0;
}

static void fail(struct job *job, const struct error *failure)
{
    job->pending.id = 0;
    job->is_gone = failure->code == ERR_NOT_FOUND;
    overrule(&job->finding, RULE_FAILED, failure, job->call.arena);
    call_finish(&job->call, failure);
}

/* All are submitted before any is awaited, so that the nodes work side by side. */
static void carry_out(const struct sweep *sweep)
{
    struct error failure;
    for (struct job *job = sweep->jobs; job; job = job->next) {
        const struct verdict *verdict = &job->finding.verdict;
        job->call = call_branch(sweep->call, &cleanup_action);
        if ((sweep->args->apply.value ? verdict_needs_action(verdict) : verdict->needs_survey) &&
            submit(sweep, job, &failure) < 0)
            fail(job, &failure);
    }
    for (struct job *job = sweep->jobs; job; job = job->next) {
        if (job->pending.id && conclude(sweep, job, &failure) < 0)
            fail(job, &failure);
        else
            call_finish(&job->call, NULL);
    }
}

/* ---- Reporting ---- */

enum {
    RANK_COUNT = 4
};

static int rank_of(const struct verdict *verdict)
{
    if (verdict_kills(verdict))
        return 0;
    if (verdict->rule == RULE_UNOWNED)
        return 2;
    bool is_in_order = verdict->rule == RULE_ACTIVE || verdict->rule == RULE_POSTPONED;
    return is_in_order && !verdict->is_overdue ? 3 : 1;
}

static struct cleanup_report report_of(const struct sweep *sweep)
{
    struct cleanup_report report = { ARENA_NEW(sweep->call->arena, struct finding, sweep->count) };
    for (int rank = 0; rank < RANK_COUNT; rank++) {
        for (const struct job *job = sweep->jobs; job; job = job->next) {
            const struct verdict *verdict = &job->finding.verdict;
            if (job->is_gone || rank_of(verdict) != rank)
                continue;
            report.items[report.count++] = job->finding;
            report.to_kill += verdict_kills(verdict);
            report.killed += job->finding.is_killed;
            report.overdue += verdict->is_overdue && !verdict_kills(verdict);
            report.unowned += verdict->rule == RULE_UNOWNED;
        }
    }
    return report;
}

int cleanup_run(struct call *call, const struct cleanup_args *args, struct cleanup_report *out,
                struct error *err)
{
    struct sweep sweep = {
        .call = call,
        .args = args,
        .cleaner = { { args->owner, args->finished.items, args->finished.count },
                     call->caller.key_id,
                     call->request_id },
    };
    if (cleanup_check_owner(&args->owner, err) < 0 ||
        call_audit(call, NULL, NULL, args->apply.value ? "apply" : "dry run", err) < 0 ||
        judge_all(&sweep, err) < 0)
        return -1;
    carry_out(&sweep);
    *out = report_of(&sweep);
    return 0;
}
