#include "mcp/fleet/tools.h"

#include "e2b/cleanup.h"
#include "service/metadata.h"

/* Keeps a report within what clients show a model. */
#define MAX_SHOWN 50

static json_t *run_metadata(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    if (metadata_merge(call, args, &sandbox, err) < 0) {
        if (err->code == ERR_CONFLICT)
            tool_advise(call, "Use another key.");
        return NULL;
    }
    return json_pack("{ss so}", "sandbox_id", sandbox.id, "metadata",
                     json_of_pairs(&sandbox.metadata));
}

const struct tool metadata_tool = {
    .name = "sandbox_set_metadata",
    .title = "Label or keep a sandbox",
    .description =
        "Add, change or remove a sandbox's metadata, without waking it. Keys given at create "
        "cannot change. Set task_status=finished when its task is done, so that cleanup may kill "
        "it. If it holds work that is not pushed, set kept_reason and kept_until (such as "
        "2030-01-31T12:00:00Z): it is then paused rather than killed at its deadline, and cleanup "
        "spares it until the work is pushed or recovered. Remove both keys to release it.",
    .hints = IDEMPOTENT,
    .action = &sandbox_metadata_action,
    .result = (const struct shape[]){ { "sandbox_id" }, { "metadata", SHAPE_MAP }, { 0 } },
    .run = run_metadata,
};

static const struct shape finding_shape[] = {
    { "sandbox_id" },
    { "name", SHAPE_TEXT, OPTIONAL },
    { "status" },
    { "task_id", SHAPE_TEXT, OPTIONAL },
    { "created_by" },
    { "verdict" },
    { "rule" },
    { "reason" },
    { 0 },
};

static const struct shape report_shape[] = {
    { "applied", SHAPE_BOOL },
    { "counts", SHAPE_MAP },
    { "sandboxes", SHAPE_OBJECT, REPEATED, finding_shape },
    { "not_shown", SHAPE_INT },
    { 0 },
};

static json_t *view_finding(const struct finding *finding)
{
    const struct sandbox *sandbox = &finding->sandbox;
    const struct member members[] = {
        { "sandbox_id", json_string(sandbox->id) },
        { "name", json_of_text(sandbox->name) },
        { "status", json_string(finding_state_name(finding)) },
        { "task_id", json_of_text(pairs_get(&sandbox->metadata, "task_id")) },
        { "created_by", json_of_text(finding->creator_name ?: sandbox->created_by) },
        { "verdict", json_string(verdict_kills(&finding->verdict) ? "kill" : "leave") },
        { "rule", json_string(cleanup_rule_name(finding->verdict.rule)) },
        { "reason", json_of_text(finding->verdict.reason) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *run_cleanup(struct call *call, void *untyped, struct error *err)
{
    const struct cleanup_args *args = untyped;
    struct cleanup_report report;
    if (cleanup_run(call, args, &report, err) < 0)
        return NULL;

    size_t shown = MIN(report.count, MAX_SHOWN);
    json_t *findings = json_array();
    for (size_t i = 0; i < shown; i++)
        json_array_append_new(findings, view_finding(&report.items[i]));
    return json_pack("{sb so so sI}", "applied", args->apply.value, "counts",
                     view_cleanup_counts(&report), "sandboxes", findings, "not_shown",
                     (json_int_t)(report.count - shown));
}

const struct tool cleanup_tool = {
    .name = "sandboxes_cleanup",
    .title = "Clean up sandboxes",
    .description =
        "Give a verdict, with its reason, on each sandbox that matches the owner filter in "
        "metadata. It is a dry run unless apply is true, so look first. Only those are killed "
        "whose task is finished (its task_id is in finished, or task_status=finished) or whose "
        "expires_at has passed. A kept sandbox is spared until its work is pushed or recovered. "
        "Sandboxes without metadata are reported and left alone.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &cleanup_action,
    .result = report_shape,
    .run = run_cleanup,
};
