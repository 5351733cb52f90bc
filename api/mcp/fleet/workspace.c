/* The tool that gets or makes a lasting sandbox, perhaps with a repo in it. */
#include "service/workspace.h"

#include "base/text.h"
#include "mcp/fleet/tools.h"
#include "mcp/job_report.h"

struct workspace_args {
    struct create_args create;
    const char *git_url, *branch;
};

#define AT(member) offsetof(struct workspace_args, member)

static const struct field fields[] = {
    { "name", FIELD_TEXT, AT(create.name),
      "Lower-case letters, digits and hyphens; default by default." },
    { "git_url", FIELD_TEXT, AT(git_url), "A repo to clone into /workspace, unless it is there.",
      "repo" },
    { "branch", FIELD_TEXT, AT(branch), "The branch or tag that a new clone checks out.", "ref" },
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

/*
 * The URL may hold a password, so it travels in the environment, which is not audited. The clone
 * gets its name only once whole, so a repeat never takes half of one for done.
 */
static const char clone_script[] =
    "bare() { printf %s \"$1\" | sed -E 's,//[^/@]*@,//,; s,(\\.git)?/*$,,'; }\n"
    "if [ ! -e \"$FOLDER\" ]; then\n"
    "  partial=$(mktemp -d .clone.XXXXXX) || exit\n"
    "  trap 'rm -rf \"$partial\"' EXIT\n"
    "  git clone --quiet ${BRANCH:+--branch \"$BRANCH\"} -- \"$URL\" \"$partial/repo\" || exit\n"
    "  mv -T \"$partial/repo\" \"$FOLDER\" 2>/dev/null\n"
    "fi\n"
    "origin=$(git --git-dir \"$FOLDER/.git\" config remote.origin.url)\n"
    "[ \"$(bare \"$origin\")\" = \"$(bare \"$URL\")\" ] && exit\n"
    "echo \"$FOLDER holds something else, and was left as it is\" >&2\n"
    "exit 1\n";

/* Where git itself would put it. NULL if the URL names nothing. */
static const char *folder_of(struct arena *arena, const char *url)
{
    char *path = arena_strdup(arena, url);
    size_t len = strlen(path);
    while (len && path[len - 1] == '/')
        path[--len] = '\0';
    if (text_ends_with(path, ".git"))
        path[len -= strlen(".git")] = '\0';
    while (len && !strchr("/:", path[len - 1]))
        len--;
    const char *name = path + len;
    return name[strspn(name, ".")] ? arena_printf(arena, WORKSPACE "/%s", name) : NULL;
}

static int clone_repo(struct call *call, struct sandbox *sandbox, const struct workspace_args *args,
                      const char *folder, struct job_report *report, struct error *err)
{
    const char *argv[] = { "/bin/sh", "-c", clone_script };
    struct pair env[] = {
        { "URL", args->git_url },
        { "BRANCH", args->branch ?: "" },
        { "FOLDER", folder },
        { "GIT_TERMINAL_PROMPT", "0" },
    };
    struct job_order order = {
        .command = { { argv, ARRAY_LEN(argv) }, { env, ARRAY_LEN(env) }, .cwd = WORKSPACE },
        .deadline = job_deadline(call, DEFAULT_WAIT_S),
    };
    call_finish(call, NULL);
    if (call_admit(call, &job_start_action, err) < 0 ||
        job_run(call, sandbox, order, report, err) < 0)
        return -1;
    if (!report->job->exit || report->job->exit->code == 0)
        return 0;
    tool_advise(call, "Check git_url and branch; a private repo needs a token in the URL.");
    char *said = arena_strdup(call->arena, report->output[GUEST__STREAM__STDERR].data);
    return error_set(err, ERR_INVALID, "sandbox %s is ready, but the clone failed: %s", sandbox->id,
                     text_trim(said));
}

static json_t *run(struct call *call, void *untyped, struct error *err)
{
    struct workspace_args *args = untyped;
    bool clones = !text_is_empty(args->git_url), was_created;
    const char *folder = clones ? folder_of(call->arena, args->git_url) : WORKSPACE;
    if (!folder || (!clones && !text_is_empty(args->branch))) {
        error_format(err, ERR_INVALID, "%s",
                     folder ? "branch needs git_url" : "git_url names no repo");
        return NULL;
    }

    struct sandbox sandbox;
    struct job_report report = { 0 };
    args->create.name = args->create.name ?: call->caller.limits.sandbox_name ?: DEFAULT_SANDBOX_NAME;
    tool_prepare_create(call, &args->create);
    if (workspace_open(call, &args->create, &sandbox, &was_created, err) < 0 ||
        (clones && clone_repo(call, &sandbox, args, folder, &report, err) < 0))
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
