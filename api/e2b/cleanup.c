#include "e2b/cleanup.h"

#include "service/cleanup_policy.h"
#include "service/work.h"

static int handle_survey(struct request *req, void *args, struct error *err)
{
    struct work work;
    if (work_survey(&req->call, args, &work, err) < 0)
        return -1;
    const struct member members[] = {
        { "digest", json_of_text(work.digest) },
        { "pushed", json_boolean(work.standing == WORK_PUSHED) },
        { "unpushed", *work.detail ? json_of_text(work.detail) : NULL },
        { "surveyedAt", json_of_time(work.surveyed_ms) },
        { "recoveredAt", work.recovered_ms ? json_of_time(work.recovered_ms) : NULL },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static json_t *view_finding(const struct finding *finding)
{
    const struct sandbox *sandbox = &finding->sandbox;
    const struct verdict *verdict = &finding->verdict;
    const struct member members[] = {
        { "sandboxID", json_string(sandbox->id) },
        { "name", json_of_text(sandbox->name) },
        { "state", json_string(finding_state_name(finding)) },
        { "region", json_of_text(sandbox->region) },
        { "metadata", json_of_pairs(&sandbox->metadata) },
        { "createdBy", json_string(sandbox->created_by) },
        { "createdByName", json_of_text(finding->creator_name) },
        { "verdict", json_string(verdict_kills(verdict) ? "kill" : "leave") },
        { "rule", json_string(cleanup_rule_name(verdict->rule)) },
        { "reason", json_of_text(verdict->reason) },
        { "overdue", json_boolean(verdict->is_overdue) },
        { "killed", json_boolean(finding->is_killed) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

json_t *view_cleanup_counts(const struct cleanup_report *report)
{
    const struct member members[] = {
        { "kill", json_integer((json_int_t)report->to_kill) },
        { "killed", json_integer((json_int_t)report->killed) },
        { "leave", json_integer((json_int_t)(report->count - report->to_kill)) },
        { "overdue", json_integer((json_int_t)report->overdue) },
        { "unowned", json_integer((json_int_t)report->unowned) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_cleanup(struct request *req, void *untyped, struct error *err)
{
    const struct cleanup_args *args = untyped;
    struct cleanup_report report;
    if (cleanup_run(&req->call, args, &report, err) < 0)
        return -1;

    json_t *findings = json_array();
    for (size_t i = 0; i < report.count; i++)
        json_array_append_new(findings, view_finding(&report.items[i]));
    return reply_json(req, 200,
                      json_pack("{sb so so}", "applied", args->apply.value, "counts",
                                view_cleanup_counts(&report), "sandboxes", findings));
}

static json_t *view_run(const struct cleanup_policy *policy)
{
    const struct member members[] = {
        { "at", json_of_time(policy->last_run_ms) },
        { "killed", json_integer(policy->tally.killed) },
        { "left", json_integer(policy->tally.spared) },
        { "overdue", json_integer(policy->tally.overdue) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *view_policy(const struct cleanup_policy *policy)
{
    const struct member members[] = {
        { "name", json_of_text(policy->name) },
        { "metadata", json_of_pairs(&policy->owner) },
        { "everySeconds", json_integer(policy->every_s) },
        { "region", json_of_text(policy->region) },
        { "createdBy", json_string(policy->created_by) },
        { "active", json_boolean(policy->is_active) },
        { "lastRun", policy->last_run_ms ? view_run(policy) : json_null() },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_policy_list(struct request *req, UNUSED void *args, struct error *err)
{
    struct cleanup_policy *policies;
    size_t count;
    if (cleanup_policy_list(&req->call, &policies, &count, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, view_policy(&policies[i]));
    return reply_json(req, 200, items);
}

static int handle_policy_set(struct request *req, void *args, struct error *err)
{
    struct cleanup_policy policy;
    if (cleanup_policy_set(&req->call, args, &policy, err) < 0)
        return -1;
    return reply_json(req, 200, view_policy(&policy));
}

static int handle_policy_delete(struct request *req, void *args, struct error *err)
{
    return cleanup_policy_delete(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

#define SANDBOX "/sandboxes/{sandboxID}"

/* Strict, since a mistyped field would count as omitted and widen a cleanup. */
const struct route cleanup_routes[] = {
    { "POST", SANDBOX "/survey", &work_survey_action, handle_survey, 200, .is_strict = true },
    { "PUT", SANDBOX "/recovered", &work_recovered_action, handle_survey, 200, .is_strict = true },
    { "POST", "/sandboxes/cleanup", &cleanup_action, handle_cleanup, 200, .is_strict = true },
    { "GET", "/cleanup-policies", &cleanup_policy_list_action, handle_policy_list, 200 },
    { "PUT", "/cleanup-policies/{name}", &cleanup_policy_set_action, handle_policy_set, 200,
      .is_strict = true },
    { "DELETE", "/cleanup-policies/{name}", &cleanup_policy_delete_action, handle_policy_delete,
      204 },
    { 0 },
};
