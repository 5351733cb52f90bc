#include "artifact/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "artifact/manifest.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"

struct artifact_store *artifact_store_new(const char *node_dir, const char *cache_dir,
                                          struct error *err)
{
    struct artifact_store *store = xcalloc(1, sizeof *store);
    store->saved_dir = xasprintf("%s/artifacts", node_dir);
    store->drafts_dir = xasprintf("%s/.drafts", store->saved_dir);
    store->cache_dir = xstrdup(cache_dir);

    if (file_remove_tree(store->drafts_dir, err) < 0 ||
        folder_make(store->drafts_dir, 0700, err) < 0 || file_sync(AT_FDCWD, node_dir, err) < 0) {
        artifact_store_free(store);
        return NULL;
    }
    return store;
}

void artifact_store_free(struct artifact_store *store)
{
    if (!store)
        return;
    free(store->saved_dir);
    free(store->drafts_dir);
    free(store->cache_dir);
    free(store);
}

int artifact_check_id(const char *id, struct error *err)
{
    size_t len = id ? strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789_-") : 0;
    if (len == 0 || len >= ARTIFACT_ID_SIZE || id[len] != '\0')
        return error_set(err, ERR_INVALID, "an artifact id is 1 to %d of a-z, 0-9, _ and -",
                         ARTIFACT_ID_SIZE - 1);
    return 0;
}

char *artifact_scratch_path(const struct artifact_store *store)
{
    return xasprintf("%s/%s", store->drafts_dir, id_new().text);
}

struct artifact *artifact_load(struct artifact_store *store, const char *id, struct error *err)
{
    if (artifact_check_id(id, err) < 0)
        return NULL;

    auto_free char *saved = xasprintf("%s/%s", store->saved_dir, id);
    auto_free char *cached = xasprintf("%s/artifacts/%s", store->cache_dir, id);
    struct artifact *artifact = manifest_read(saved, err);
    if (!artifact && err->code == ERR_NOT_FOUND)
        artifact = manifest_read(cached, err);

    if (!artifact && err->code == ERR_NOT_FOUND)
        error_format(err, ERR_NOT_FOUND, "this node has no template or snapshot %s", id);
    else if (!artifact)
        error_format_wrap(err, "artifact %s", id);
    return artifact;
}

static int list_folder(const char *folder, bool named, struct artifact_list *out, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, folder, err);
    if (!names)
        return -1;

    *out = (struct artifact_list){ 0 };
    for (; *names; names++) {
        struct error problem;
        const char *dir = arena_printf(&arena, "%s/%s", folder, *names);
        struct artifact *artifact = manifest_read(dir, &problem);
        if (!artifact) {
            log_warn("leaving out %s: %s", dir, problem.message);
            continue;
        }
        if (named)
            artifact->name = arena_strdup(&artifact->arena, *names);
        out->items = xreallocarray(out->items, out->count + 1, sizeof *out->items);
        out->items[out->count++] = artifact;
    }
    return 0;
}

int artifact_list_templates(struct artifact_store *store, struct artifact_list *out,
                            struct error *err)
{
    auto_free char *folder = xasprintf("%s/templates", store->cache_dir);
    return list_folder(folder, true, out, err);
}

int artifact_list_saved(struct artifact_store *store, struct artifact_list *out, struct error *err)
{
    return list_folder(store->saved_dir, false, out, err);
}

void artifact_list_clear(struct artifact_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        artifact_free(list->items[i]);
    free(list->items);
    *list = (struct artifact_list){ 0 };
}

uint64_t artifact_templates_stamp(struct artifact_store *store)
{
    auto_free char *path = xasprintf("%s/templates", store->cache_dir);
    struct stat folder;
    if (stat(path, &folder) < 0)
        return 0;
    return (uint64_t)folder.st_mtim.tv_sec * 1000000000 + (uint64_t)folder.st_mtim.tv_nsec;
}

int artifact_discard(struct artifact_store *store, const char *id, struct error *err)
{
    if (artifact_check_id(id, err) < 0)
        return -1;

    /* Moved away first, so that no crash leaves a manifest without its files. */
    auto_free char *dir = xasprintf("%s/%s", store->saved_dir, id);
    auto_free char *doomed = artifact_scratch_path(store);
    if (rename(dir, doomed) < 0)
        return errno == ENOENT ? 0 : error_system(err, "discard artifact %s", id);
    if (file_sync(AT_FDCWD, store->saved_dir, err) < 0)
        return -1;
    return file_remove_tree(doomed, err);
}
