/* Bringing the agent's work back, without overwriting anything. */
#include "base/text.h"
#include "handoff/conversation.h"
#include "handoff/project.h"
#include "handoff/remote.h"
#include "handoff/verbs.h"
#include "output.h"

struct pull_options {
    bool with_conversation;
    int64_t max_mib;
};

static const struct setting settings[] = {
    { "conversation", SETTING_SWITCH, offsetof(struct pull_options, with_conversation),
      .flag_only = true, .help = "Also bring the conversation back, under a new id" },
    BUNDLE_LIMIT_FLAG(offsetof(struct pull_options, max_mib)),
    { 0 },
};

/* Puts the copy's HEAD, stash and files under refs/pulled. The copy's git folder is of our making.
 */
static int gather_refs(const struct restore *copy, struct error *err)
{
    static const char script[] =
        "cd \"$1\"; parent=\n"
        "git for-each-ref --format='delete %(refname)' refs/pulled | git update-ref --stdin\n"
        "if git rev-parse -q --verify HEAD; then git update-ref refs/pulled/head HEAD; parent='-p "
        "HEAD'; fi\n"
        "if git rev-parse -q --verify refs/stash; then git update-ref refs/pulled/stash "
        "refs/stash; fi\n"
        "git add --all --sparse\n"
        "files=$(git -c user.name=Paddock -c user.email= commit-tree $parent"
        " -m 'The files in the sandbox' $(git write-tree))\n"
        "git update-ref refs/pulled/files $files";
    const char *const argv[] = { "sh", "-ec", script, "sh", copy->root, NULL };
    return program_run(&(struct program){ .argv = argv, .is_isolated = true }, err);
}

static int fetch_refs(const struct restore *copy, const char *top, const char *refs,
                      struct error *err)
{
    static const char script[] =
        "exec git -C \"$1\" -c fetch.fsckObjects=true fetch --quiet --no-tags --no-write-fetch-head"
        " --no-recurse-submodules --no-auto-gc --no-prune \"$2\" \"+refs/pulled/*:refs/$3/*\""
        " \"+refs/heads/*:refs/$3/branches/*\" \"+refs/tags/*:refs/$3/tags/*\"";
    if (gather_refs(copy, err) < 0 ||
        !SCRIPT(NULL, copy->arena, err, script, top, copy->root, refs))
        return -1;
    if (copy->manifest.count > 1)
        output_notice("the repositories within it come back only with a DIR");
    return 0;
}

/* Returns its new id, or NULL. */
static const char *pull_conversation(const struct remote *remote, const char *top,
                                     struct arena *arena, struct error *err)
{
    static const char script[] =
        "exec cat \"$(find ~/\"$1\" -type f -name \"*$2.jsonl\" | head -n 1)\"";
    const char *const argv[] = {
        "sh", "-ec", script, "sh", remote->agent->home, remote->conversation_id, NULL,
    };
    auto_buffer struct buffer text = { 0 };
    auto_free char *real = realpath(top, NULL);
    const struct conversation original = {
        remote->agent,
        remote->conversation_id,
        .folder = arena_printf(arena, "%s%s", real ?: top, remote->within),
    };
    if (program_run(&(struct program){ &remote->envd, argv, .output = &text }, err) < 0)
        return NULL;
    return conversation_import(&original, &text, arena, err);
}

static void advise(const struct remote *remote, const char *top, const char *refs, const char *id)
{
    if (refs) {
        output_line("The work is under refs/%s. Your branches and files are as they were.", refs);
        output_line("  Its commits:     git log ..%s/head", refs);
        output_line("  All its files:   git diff %s/files", refs);
        output_line("  Take the files:  git restore --source %s/files :/", refs);
    } else {
        output_line("%s is a verified copy of the repository.", top);
    }
    if (id)
        output_line("The conversation is now also here, for %s to resume as %s.",
                    remote->agent->title, id);
    output_line("When you are done with the sandbox: paddock kill %s", remote->name);
}

static int run_pull(struct call *call, struct error *err)
{
    const struct pull_options *options = call->options;
    const char *folder = call->operand_count > 1 ? call->operands[1] : NULL;
    const char *top = folder ?: project_find(".", call->arena, err);
    struct restore copy = { call->arena, .max_len = options->max_mib * (int64_t)MIB };
    struct remote remote;
    program_defer_signals();
    if (!top || remote_open(call, &remote, err) < 0 ||
        project_copy(&(struct place){ &remote.envd, remote.top }, folder, &copy, err) < 0)
        return -1;
    if (copy.manifest.count == 0 || *copy.manifest.folders[0].path)
        return error_set(err, ERR_NOT_FOUND, "%s is no repository any more: try 'paddock recover'",
                         remote.top);

    const char *refs = folder ? NULL : arena_printf(call->arena, "paddock/%s", remote.envd.sandbox);
    const char *id = NULL;
    if ((refs && fetch_refs(&copy, top, refs, err) < 0) ||
        (options->with_conversation && !(id = pull_conversation(&remote, top, call->arena, err))))
        return -1;

    auto_json json_t *result =
        json_pack("{ss so ss* ss*}", "sandboxID", remote.envd.sandbox, "directory",
                  json_repaired(top), "refs", refs, "sessionID", id);
    if (call->json)
        json_print(result);
    else
        advise(&remote, top, refs, id);
    return 0;
}

const struct verb verb_handoff_pull = {
    .name = "handoff pull",
    .operands = "SANDBOX [DIR]",
    .min_operands = 1,
    .max_operands = 2,
    .summary =
        "Bring a handed-off agent's work back\n\n"
        "It becomes refs of the repository that you are in, or an exact copy in the new DIR.",
    .settings = settings,
    .options_size = sizeof(struct pull_options),
    .run = run_pull,
};
