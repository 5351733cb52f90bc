/* Blobs as files, in a folder that the nodes share. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/id.h"
#include "base/text.h"
#include "blob/backend.h"

struct folder_store {
    struct blob_store store;
    const char *path;
};

static const char *root_of(struct blob_store *store)
{
    return CONTAINER_OF(store, struct folder_store, store)->path;
}

/* It is never made: where a mount is missing, blobs would land on the node's own disk. */
static int open_root(struct blob_store *store, int *out, struct error *err)
{
    *out = open(root_of(store), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *out < 0 ? error_set(err, ERR_UNAVAILABLE, "open %s: %m", root_of(store)) : 0;
}

static int make_parents(int root, const char *key, struct error *err)
{
    auto_free char *above = xstrdup(".");
    for (const char *end = key; (end = strchr(end, '/')); end++) {
        auto_free char *folder = xmemdup(key, end - key);
        if (mkdirat(root, folder, 0700) == 0 ? file_sync(root, above, err) < 0 : errno != EEXIST)
            return error_system(err, "make the folder %s", folder);
        free(above);
        above = TAKE(folder);
    }
    return 0;
}

static int folder_put(struct blob_store *store, const struct blob_request *request,
                      struct error *err)
{
    auto_fd int root = -1;
    if (open_root(store, &root, err) < 0 || make_parents(root, request->key, err) < 0)
        return -1;

    /* Under a name of its own first, because another node may be writing the same blob. */
    auto_free char *draft = xasprintf("%s.%s", request->key, id_new().text);
    if (file_replace(root, draft, request->data.data, request->data.len, 0600, err) < 0)
        return -1;
    if (renameat(root, draft, root, request->key) < 0)
        return error_system(err, "publish %s", request->key);
    return file_sync(root, dirname(draft), err);
}

static int folder_get(struct blob_store *store, const struct blob_request *request,
                      struct error *err)
{
    auto_fd int root = -1;
    if (open_root(store, &root, err) < 0)
        return -1;
    return file_read(root, request->key, request->max_len, request->content, err);
}

/* As in a bucket, a folder goes with its last blob. So do the files that a crash left in it. */
static int folder_delete(struct blob_store *store, const struct blob_request *request,
                         struct error *err)
{
    auto_fd int root = -1;
    if (open_root(store, &root, err) < 0)
        return -1;
    if (unlinkat(root, request->key, 0) < 0 && errno != ENOENT)
        return error_system(err, "delete %s", request->key);
    if (!strchr(request->key, '/'))
        return 0;

    auto_arena struct arena arena = { 0 };
    char *parent = arena_printf(&arena, "%s/%s", root_of(store), request->key);
    *strrchr(parent, '/') = '\0';
    char **names = folder_names(&arena, parent, err);
    for (; names && *names; names++)
        if (blob_is_key(*names))
            return 0;
    return names ? file_remove_tree(parent, err) : -1;
}

static int folder_list(struct blob_store *store, const struct blob_request *request,
                       struct error *err)
{
    auto_fd int root = -1;
    if (open_root(store, &root, err) < 0)
        return -1;
    auto_free char *path = xasprintf("%s/%s", root_of(store), request->key);
    char **names = folder_names(request->arena, path, err);
    if (!names)
        return -1;

    struct blob_names *out = request->names;
    out->items = ARENA_NEW(request->arena, const char *, BLOB_PAGE_SIZE);
    for (; *names && !out->next; names++) {
        if (!blob_is_key(*names) || (request->from && strcmp(*names, request->from) < 0))
            continue;
        if (out->count < BLOB_PAGE_SIZE)
            out->items[out->count++] = *names;
        else
            out->next = *names;
    }
    return 0;
}

struct blob_store *blob_folder_new(struct arena *arena, const char *path)
{
    struct folder_store *folder = ARENA_NEW(arena, struct folder_store, 1);
    *folder = (struct folder_store){
        { .put = folder_put, .get = folder_get, .delete = folder_delete, .list = folder_list },
        arena_strdup(arena, path),
    };
    return &folder->store;
}
