#include "mcp/fleet/clone.h"

#include "base/text.h"

/*
 * The URL may hold a password, so it travels in the environment, which is not audited. The clone
 * gets its name only once whole, so a repeat never takes half of one for done.
 */
static const char clone_script[] =
    "bare() { printf %s \"$1\" | sed -E 's,//[^/@]*@,//,; s,/*(\\.git)?/*$,,'; }\n"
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

static size_t cut_slashes(char *path)
{
    size_t len = strlen(path);
    while (len && path[len - 1] == '/')
        path[--len] = '\0';
    return len;
}

const char *clone_folder(struct arena *arena, const char *url)
{
    char *path = arena_strdup(arena, url);
    size_t len = cut_slashes(path);
    if (text_ends_with(path, ".git"))
        path[len - strlen(".git")] = '\0';
    len = cut_slashes(path);
    while (len && !strchr("/:", path[len - 1]))
        len--;
    const char *name = path + len;
    return name[strspn(name, ".")] ? arena_printf(arena, WORKSPACE "/%s", name) : NULL;
}

int clone_run(struct call *call, struct sandbox *sandbox, struct clone_args args,
              const char *folder, struct job_report *report, struct error *err)
{
    const char *argv[] = { "/bin/sh", "-c", clone_script };
    struct pair env[] = {
        { "URL", args.url },
        { "BRANCH", args.branch ?: "" },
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
