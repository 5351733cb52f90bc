/* The tool that gets or makes a lasting sandbox, perhaps with a repo in it. */
#include "service/workspace.h"

#include "base/text.h"
#include "mcp/fleet/clone.h"
#include "mcp/fleet/tools.h"

struct workspace_args {
    struct create_args create;
    struct clone_args clone;
};

#define AT(member) offsetof(struct workspace_args, member)

static const struct field fields[] = {
    { "name", FIELD_TEXT, AT(create.name),
      "Lower-case letters, digits and hyphens; default by default." },
    { "git_url", FIELD_TEXT, AT(clone.url), "A repo to clone into /workspace, unless it is there.",
      "repo" },
    { "branch", FIELD_TEXT, AT(clone.branch), "The branch or tag that a new clone checks out.",
      "ref" },
    { "template", FIELD_TEXT, AT(create.template_ref), "For a new one: base by default." },
    { "type", FIELD_TEXT, AT(create.type), "For a new one: its size, such as small or large." },
    { "metadata", FIELD_MAP, AT(create.metadata), "For a new one: labels, such as its owner.",
      .max = MAX_METADATA_BYTES },
    { "env", FIELD_MAP, AT(create.env), "For a new one: variables for every command.",
      .max = 256 * KIB },
    { 0 },
};

static const struct shape shape[] = {
    SANDBOX_SHAPE,
    { "created", SHAPE_BOOL },
    { "path", SHAPE_TEXT },
    { "job_id", SHAPE_TEXT, OPTIONAL },
    { "next", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *run(struct call *call, void *untyped, struct error *err)
{
    struct workspace_args *args = untyped;
    bool clones = !text_is_empty(args->clone.url), was_created;
    const char *folder = clones ? clone_folder(call->arena, args->clone.url) : WORKSPACE;
    if (!folder || (!clones && !text_is_empty(args->clone.branch))) {
        error_format(err, ERR_INVALID, "%s",
                     folder ? "branch needs git_url" : "git_url names no repo");
        return NULL;
    }

    struct sandbox sandbox;
    struct job_report report = { 0 };
    args->create.name = args->create.name ?: call->caller.limits.sandbox_name ?: DEFAULT_SANDBOX_NAME;
    tool_prepare_create(call, &args->create);
    if (workspace_open(call, &args->create, &sandbox, &was_created, err) < 0 ||
        (clones && clone_run(call, &sandbox, args->clone, folder, &report, err) < 0))
        return NULL;

    bool is_cloning = clones && !report.job->exit;
    const struct member members[] = {
        { "created", json_boolean(was_created) },
        { "path", json_of_text(folder) },
        { "job_id", is_cloning ? json_of_text(report.job->id) : NULL },
        { "next",
          is_cloning ? json_string("Still cloning. Pass job_id to sandbox_exec_output.") : NULL },
    };
    json_t *view = view_sandbox(&sandbox);
    json_object_update_new(view, json_of_members(members, ARRAY_LEN(members)));
    return view;
}

const struct tool workspace_tool = {
    .name = "sandbox_workspace",
    .title = "Open a lasting sandbox",
    .description =
        "Get your lasting sandbox of this name, ready for commands: it is created the first time "
        "and woken if it is paused. Use it to go on with earlier work. It pauses when idle and is "
        "kept until sandbox_kill. With git_url, the repo is cloned once, to the path returned; a "
        "clone that exists is never changed.",
    .hints = IDEMPOTENT | OPEN_WORLD,
    .action = &sandbox_create_action,
    .fields = fields,
    .args_size = sizeof(struct workspace_args),
    .result = shape,
    .run = run,
};
