#include "bundle/repo.h"

#include <ctype.h>

#include "base/fd.h"
#include "base/text.h"

#define MAX_WORDS 20

struct program repo_git(const struct repo *repo, const char *const *words)
{
    struct arena *arena = repo->arena;
    const char **argv = ARENA_NEW(arena, const char *, MAX_WORDS), **next = argv;
    *next++ = "git";
    *next++ = "--no-replace-objects";
    *next++ = "--literal-pathspecs";
    *next++ = "-c";
    *next++ = "core.protectNTFS=false"; /* which would refuse a backslash in a name */
    *next++ = arena_printf(arena, "--git-dir=%s/%s", repo->site_path, repo->git);
    if (repo->folder->kind == FOLDER_REPO) {
        *next++ = "-C";
        *next++ = arena_printf(arena, "%s/%s", repo->site_path, repo->files);
    }
    while (*words)
        *next++ = *words++;
    return (struct program){ .argv = argv, .is_isolated = true };
}

static int run_git(const struct repo *repo, const char *const *words, const struct buffer *input,
                   struct error *err)
{
    if (input && input->len == 0)
        return 0;
    struct program git = repo_git(repo, words);
    git.input = input;
    return program_run(&git, err);
}

#define GIT(repo, input, err, ...) run_git(repo, (const char *[]){ __VA_ARGS__, NULL }, input, err)

static int make_folder(const struct repo *repo, const char *top, const char *name,
                       struct error *err)
{
    auto_fd int dir =
        site_open_folder(repo->site, arena_printf(repo->arena, "%s%s", top, name), err);
    return dir < 0 ? -1 : 0;
}

/* Indexing it computes every object's id anew. */
static int take_pack(const struct repo *repo, FILE *pack, int64_t len, struct error *err)
{
    const char *path = arena_printf(repo->arena, "%sobjects/pack/pack-restored.pack", repo->git);
    auto_fd int fd = site_create(repo->site, path, 0444, err);
    if (fd < 0 || site_spend(repo->site, len, err) < 0 || stream_copy(pack, fd, len, err) < 0)
        return -1;
    return GIT(repo, NULL, err, "index-pack",
               arena_printf(repo->arena, "%s/%s", repo->site_path, path));
}

static void add_name(struct buffer *list, const char *name)
{
    buffer_append(list, name, strlen(name) + 1);
}

static int make_index(const struct repo *repo, struct error *err)
{
    auto_buffer struct buffer entries = { 0 };
    auto_buffer struct buffer intended = { 0 };
    auto_buffer struct buffer assumed = { 0 };
    auto_buffer struct buffer skipped = { 0 };
    const struct folder *folder = repo->folder;
    for (const struct record *at = folder->records; at < folder->records + folder->count; at++) {
        if (at->type == RECORD_INTENT)
            add_name(&intended, at->name);
        if (at->type != RECORD_INDEX)
            continue;
        buffer_printf(&entries, "%s\n", at->value);
        if (islower((unsigned char)at->flag))
            add_name(&assumed, at->name);
        if (at->flag == 'S' || at->flag == 's')
            add_name(&skipped, at->name);
    }
    if (GIT(repo, &entries, err, "update-index", "--index-info") < 0 ||
        GIT(repo, &intended, err, "update-index", "--force-remove", "-z", "--stdin") < 0 ||
        GIT(repo, &intended, err, "add", "--intent-to-add", "--force", "--pathspec-file-nul",
            "--pathspec-from-file=-") < 0 ||
        GIT(repo, &assumed, err, "update-index", "--assume-unchanged", "-z", "--stdin") < 0)
        return -1;
    return GIT(repo, &skipped, err, "update-index", "--skip-worktree", "-z", "--stdin");
}

int repo_make(const struct repo *repo, FILE *pack, int64_t len, struct error *err)
{
    enum folder_kind kind = repo->folder->kind;
    if ((kind != FOLDER_BARE && make_folder(repo, repo->files, "", err) < 0) ||
        make_folder(repo, repo->git, "refs/heads", err) < 0 ||
        make_folder(repo, repo->git, "refs/tags", err) < 0 ||
        make_folder(repo, repo->git, "info", err) < 0 ||
        make_folder(repo, repo->git, "hooks", err) < 0 || repo_write_history(repo, err) < 0 ||
        take_pack(repo, pack, len, err) < 0 || repo_write_contents(repo, err) < 0 ||
        make_index(repo, err) < 0)
        return -1;
    /* Fails unless every commit has all its parents, trees and files. */
    return GIT(repo, NULL, err, "rev-list", "--quiet", "--objects", "--all", "--reflog",
               "--indexed-objects", "--missing=allow-promisor");
}
