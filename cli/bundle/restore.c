#include "bundle/restore.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "bundle/harmless.h"
#include "bundle/repo.h"
#include "output.h"

#define FILES "copy"
#define MAX_TODO_LEN (16 * MIB)

static void remove_site(void *path)
{
    struct error err;
    if (file_remove_tree(path, &err) < 0)
        output_notice("%s", err.message);
}

static struct repo repo_at(const struct restore *restore, struct site *site, const char *site_path,
                           size_t index)
{
    const struct folder *folder = &restore->manifest.folders[index];
    return (struct repo){
        .arena = restore->arena,
        .site = site,
        .site_path = site_path,
        .folder = folder,
        .git = arena_printf(restore->arena, "git/%zu/", index),
        .files = arena_printf(restore->arena, FILES "/%s", folder->path),
    };
}

/* Without `is_final`, only makes the way. All ways come first, so that none leads into a git
 * folder. */
static int place_git_folder(const struct repo *repo, bool is_final, struct error *err)
{
    if (repo->folder->kind == FOLDER_LOOSE)
        return 0;
    const char *name, *path = repo->folder->kind == FOLDER_BARE
                                  ? arena_memdup(repo->arena, repo->files, strlen(repo->files) - 1)
                                  : arena_printf(repo->arena, "%s.git", repo->files);
    auto_fd int parent = site_open_parent(repo->site, path, &name, err);
    if (parent < 0 || !is_final)
        return parent < 0 ? -1 : 0;
    if (fstatat(parent, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) == 0)
        return error_set(err, ERR_BAD_REPLY, "something else lies where /%s belongs",
                         repo->folder->path);
    if (renameat(repo->site->top, repo->git, parent, name) < 0)
        return error_system(err, "create %s", path);
    return 0;
}

static int fill_site(const struct restore *restore, const char *path, struct error *err)
{
    auto_fd int top = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 || mkdirat(top, FILES, 0777) < 0)
        return error_system(err, "write in %s", path);
    struct site site = { top, restore->max_len };
    size_t count = restore->manifest.count;
    struct repo *repos = ARENA_NEW(restore->arena, struct repo, count + 1);

    for (size_t i = 0; i < count; i++) {
        int64_t len;
        repos[i] = repo_at(restore, &site, path, i);
        if (bundle_read_pack(restore->bundle, &len, err) < 0 ||
            repo_make(&repos[i], restore->bundle, len, err) < 0 ||
            place_git_folder(&repos[i], false, err) < 0)
            return error_wrap(err, "/%s", repos[i].folder->path);
    }
    for (size_t i = 0; i < count; i++) {
        if (place_git_folder(&repos[i], true, err) < 0)
            return -1;
    }
    return bundle_read_end(restore->bundle, err);
}

int restore_unpack(struct restore *restore, struct error *err)
{
    if (bundle_read_manifest(restore->bundle, restore->arena, &restore->manifest, err) < 0)
        return -1;
    auto_free char *beside = realpath(restore->beside, NULL);
    char *path = beside ? arena_printf(restore->arena, "%s/.paddock-XXXXXX", beside) : NULL;
    if (!path || !mkdtemp(path))
        return error_system(err, "write in %s", restore->beside);
    arena_defer(restore->arena, remove_site, path);

    restore->root = arena_printf(restore->arena, "%s/" FILES, path);
    if (fill_site(restore, path, err) < 0)
        return -1;
    const struct place copy = { .root = restore->root, .is_isolated = true };
    return place_verify(&copy, &restore->manifest, err);
}

static int disarm_rebase(const struct restore *restore, const struct folder *folder,
                         struct error *err)
{
    auto_free char *path = xasprintf("%s/%s%s" REBASE_TODO, restore->root, folder->path,
                                     folder->kind == FOLDER_BARE ? "" : ".git/");
    auto_buffer struct buffer todo = { 0 };
    auto_buffer struct buffer harmless = { 0 };
    if (file_read(AT_FDCWD, path, MAX_TODO_LEN, &todo, err) < 0)
        return -1;
    if (todo_disarm(&todo, &harmless))
        output_notice("in the rebase of /%s, the commands to run are now comments", folder->path);
    return file_replace(AT_FDCWD, path, buffer_text(&harmless), harmless.len, 0644, err);
}

static bool has_sibling(const char *path, const char *name)
{
    auto_free char *sibling = xasprintf("%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
    return lstat(sibling, &(struct stat){ 0 }) == 0;
}

/* Git would take plain files for a repository, settings and all, if they are laid out like one. */
static int disarm_lookalike(const struct restore *restore, const struct folder *folder,
                            const char *name, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s%s", restore->root, folder->path, name);
    if (strcasecmp(strrchr(path, '/'), "/HEAD") != 0 ||
        !(has_sibling(path, "objects") || has_sibling(path, "commondir")))
        return 0;
    auto_free char *harmless = xasprintf("%s.disarmed", path);
    if (rename(path, harmless) < 0)
        return errno == ENOENT ? 0 : error_system(err, "rename /%s%s", folder->path, name);
    output_notice("/%s%s is now HEAD.disarmed: git would obey the settings beside it", folder->path,
                  name);
    return 0;
}

static int disarm(const struct restore *restore, struct error *err)
{
    for (size_t i = 0; i < restore->manifest.count; i++) {
        const struct folder *folder = &restore->manifest.folders[i];
        for (const struct record *at = folder->records; at < folder->records + folder->count;
             at++) {
            if (at->type == RECORD_STATE && text_equal(at->name, REBASE_TODO) &&
                disarm_rebase(restore, folder, err) < 0)
                return -1;
            if ((at->type == RECORD_FILE || at->type == RECORD_LINK) &&
                disarm_lookalike(restore, folder, at->name, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int is_content(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int publish(const struct restore *restore, struct error *err)
{
    auto_free struct dirent **entries = NULL;
    int count = scandir(restore->root, &entries, is_content, NULL);
    int result = count < 0 ? error_system(err, "read %s", restore->root) : 0;
    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        auto_free char *from = xasprintf("%s/%s", restore->root, entry->d_name);
        auto_free char *to = xasprintf("%s/%s", restore->beside, entry->d_name);
        if (result == 0 && rename(from, to) < 0)
            result = error_system(err, "create %s", to);
    }
    return result;
}

static int check_empty(const char *folder, struct error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return error_system(err, "open %s", folder);
    const struct dirent *entry;
    while ((entry = readdir(listing)) && !is_content(entry))
        continue;
    bool is_empty = !entry;
    closedir(listing);
    return is_empty ? 0 : error_set(err, ERR_EXISTS, "%s is not empty: name a new folder", folder);
}

static void remove_if_empty(void *folder)
{
    rmdir(folder);
}

int restore_into(struct restore *restore, const char *folder, struct error *err)
{
    bool is_new = access(folder, F_OK) < 0;
    if (is_new ? folder_make(folder, 0777, err) < 0 : check_empty(folder, err) < 0)
        return -1;
    restore->beside = folder;
    if (is_new)
        arena_defer(restore->arena, remove_if_empty, arena_strdup(restore->arena, folder));
    if (restore_unpack(restore, err) < 0 || disarm(restore, err) < 0)
        return -1;
    return publish(restore, err);
}
