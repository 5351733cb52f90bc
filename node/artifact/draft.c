#include "artifact/draft.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "artifact/manifest.h"
#include "artifact/store.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/text.h"

int draft_begin(struct artifact_store *store, const char *id, struct draft *out, struct error *err)
{
    if (artifact_check_id(id, err) < 0)
        return -1;

    auto_free char *final = xasprintf("%s/%s", store->saved_dir, id);
    if (access(final, F_OK) == 0)
        return error_set(err, ERR_EXISTS, "artifact %s exists already", id);

    auto_free char *dir = artifact_scratch_path(store);
    if (mkdir(dir, 0700) < 0)
        return error_system(err, "make a folder for artifact %s", id);

    *out = (struct draft){ .store = store, .dir = TAKE(dir) };
    text_copy(out->id, sizeof out->id, id);
    return 0;
}

void draft_release(struct draft *draft)
{
    struct error err;
    if (draft->dir && file_remove_tree(draft->dir, &err) < 0)
        log_warn("%s", err.message);
    free(TAKE(draft->dir));
}

static int flush_files(const char *dir, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, dir, err);
    if (!names)
        return -1;

    for (; *names; names++) {
        if (file_sync(AT_FDCWD, arena_printf(&arena, "%s/%s", dir, *names), err) < 0)
            return -1;
    }
    return 0;
}

struct artifact *draft_commit(struct draft *draft, const struct artifact *saved, struct error *err)
{
    if (flush_files(draft->dir, err) < 0 || manifest_write(draft->dir, draft->id, saved, err) < 0)
        return NULL;
    return draft_publish(draft, err);
}

struct artifact *draft_publish(struct draft *draft, struct error *err)
{
    char *final = xasprintf("%s/%s", draft->store->saved_dir, draft->id);
    if (renameat2(AT_FDCWD, draft->dir, AT_FDCWD, final, RENAME_NOREPLACE) < 0) {
        error_format(err, error_code_of_errno(errno), "publish artifact %s: %m", draft->id);
        free(final);
        return NULL;
    }
    free(draft->dir);
    draft->dir = final; /* still ours to remove, should the rest fail */

    if (file_sync(AT_FDCWD, draft->store->saved_dir, err) < 0)
        return NULL;
    struct artifact *artifact = manifest_read(final, err);
    if (artifact)
        free(TAKE(draft->dir));
    return artifact;
}

static int link_files(const struct artifact *source, const char *dir, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, source->dir, err);
    if (!names)
        return -1;

    for (; *names; names++) {
        if (!source->has_memory && text_after(*names, ARTIFACT_MEMORY_PREFIX))
            continue;
        if (link(arena_printf(&arena, "%s/%s", source->dir, *names),
                 arena_printf(&arena, "%s/%s", dir, *names)) < 0)
            return error_system(err, "share %s of artifact %s", *names, source->id);
    }
    return 0;
}

struct artifact *artifact_copy(struct artifact_store *store, const char *id, const char *new_id,
                               bool with_memory, struct error *err)
{
    auto_artifact struct artifact *source = artifact_load(store, id, err);
    if (!source)
        return NULL;
    if (!source->is_saved) {
        error_format(err, ERR_INVALID, "artifact %s is a template", id);
        return NULL;
    }
    source->has_memory = source->has_memory && with_memory;

    auto_draft struct draft draft = { 0 };
    if (draft_begin(store, new_id, &draft, err) < 0 || link_files(source, draft.dir, err) < 0)
        return NULL;
    return draft_commit(&draft, source, err);
}
