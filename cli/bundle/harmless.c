#include "bundle/harmless.h"

#include <fnmatch.h>

#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* clang-format off */
static const char *const plain_settings[] = {
    "core.autocrlf", "core.eol", "core.filemode", "core.sparsecheckout", "core.sparsecheckoutcone",
    "user.name", "user.email", "branch.*.merge", "submodule.active", "submodule.*.active",
    "remote.*.fetch", "remote.*.promisor", "remote.*.partialclonefilter", NULL,
};

static const char *const url_settings[] = {
    "remote.*.url", "remote.*.pushurl", "branch.*.remote", "submodule.*.url", NULL,
};

static const char *const urls[] = { "https://[!-]*", "http://[!-]*", "ssh://[!-]*", "git://[!-]*", "file:///*", NULL };

static const char *const own_files[] = {
    "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "ORIG_HEAD",
    "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "shallow", "info/exclude",
    "info/sparse-checkout", "sequencer/head", "sequencer/todo", "sequencer/abort-safety",
    "lfs/objects/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]/*", NULL,
};

/* Not the strategy or the options, which can name a program or a folder to write to. */
static const char *const rebase_files[] = {
    "[0-9][0-9][0-9][0-9]", "abort-safety", "amend", "applying", "author-script", "autostash",
    "current-fixups", "done", "drop_redundant_commits", "end", "final-commit", "git-rebase-todo",
    "head-name", "interactive", "keep", "keep_redundant_commits", "last", "message",
    "message-fixup", "message-squash", "messageid", "msgnum", "next", "onto", "orig-head",
    "original-commit", "patch", "quiet", "quoted-cr", "rebasing", "rewritten-list", "scissors",
    "sign", "signoff", "squash-onto", "stopped-sha", "threeway", "update-refs", "utf8", NULL,
};
/* clang-format on */

static bool matches(const char *const *patterns, const char *text)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool has_control(const char *text)
{
    while ((unsigned char)*text >= ' ')
        text++;
    return *text != '\0';
}

/* For NAME::ADDRESS or a scheme that it does not know, git runs the program git-remote-NAME. */
static bool url_is_harmless(const char *url)
{
    const char *after_name = url + strspn(url, ALPHANUMERIC "+.-");
    if (url[0] == '-' || text_after(after_name, "::"))
        return false;
    return !text_after(after_name, "://") || matches(urls, url);
}

bool setting_is_harmless(const char *key, const char *value)
{
    if (has_control(key) || has_control(value))
        return false;
    return matches(plain_settings, key) || (matches(url_settings, key) && url_is_harmless(value));
}

bool state_is_harmless(const char *name)
{
    const char *inner = text_after(name, "rebase-merge/") ?: text_after(name, "rebase-apply/");
    return inner ? matches(rebase_files, inner) : matches(own_files, name);
}

bool todo_disarm(const struct buffer *todo, struct buffer *out)
{
    bool had_commands = false;
    for (const char *line = buffer_text(todo); *line;) {
        const char *verb = line + strspn(line, " \t\r");
        size_t len = strcspn(line, "\n");
        if (*verb == 'x' || text_after(verb, "exec")) {
            buffer_puts(out, "# ");
            had_commands = true;
        }
        buffer_append(out, line, len);
        buffer_puts(out, "\n");
        line += len + (line[len] != '\0');
    }
    return had_commands;
}
