/* Opening the depot, and what it does to the store. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "depot/internal.h"

#define CANCEL_CHECK_MS 20

struct depot *depot_new(const struct blob_config *config, struct artifact_store *artifacts,
                        struct error *err)
{
    struct blob_store *store = NULL;
    if (!text_is_empty(config->url) && !(store = blob_store_new(config, err))) {
        error_format_wrap(err, "--storage");
        return NULL;
    }
    if (!store && (config->endpoint || config->region || config->access_key || config->secret_key ||
                   config->ca_file)) {
        error_format(err, ERR_INVALID, "the other --storage-* settings need --storage s3://BUCKET");
        return NULL;
    }

    struct depot *depot = xmalloc(sizeof *depot);
    *depot = (struct depot){ store, artifacts, .lock = PTHREAD_MUTEX_INITIALIZER };
    deadline_cond_init(&depot->released);
    return depot;
}

void depot_free(struct depot *depot)
{
    if (!depot)
        return;
    blob_store_free(depot->store);
    free(depot);
}

char *depot_describe(const struct blob_config *config, struct arena *arena)
{
    char *url = arena_strdup(arena, config->url ?: "");
    for (size_t len = strlen(url); len > 1 && url[len - 1] == '/';)
        url[--len] = '\0';
    return url;
}

/* Each region of each cluster has a folder of its own, so that none erases what another needs. */
void depot_set_folder(struct depot *depot, const char *cluster_id, const char *region)
{
    WITH_LOCK(&depot->lock);
    if (*region)
        snprintf(depot->folder, sizeof depot->folder, "%s/%s", cluster_id, region);
}

static bool is_aborted(void *context)
{
    const struct abort *abort = context;
    return poll(&(struct pollfd){ abort->cancel_fd, POLLIN }, 1, 0) > 0 ||
           (abort->source_dir && access(abort->source_dir, F_OK) < 0);
}

static const char *own_folder(struct depot *depot, struct arena *arena, struct error *err)
{
    WITH_LOCK(&depot->lock);
    if (!depot->store)
        error_format(err, ERR_UNSUPPORTED, "the node has no --storage");
    else if (!*depot->folder)
        error_format(err, ERR_UNAVAILABLE, "the node has not been greeted yet");
    else
        return arena_strdup(arena, depot->folder);
    return NULL;
}

int depot_bundle(struct depot *depot, const char *region, const char *id, struct abort *abort,
                 struct arena *arena, struct bundle *out, struct error *err)
{
    const char *folder = own_folder(depot, arena, err);
    if (!folder || artifact_check_id(id, err) < 0)
        return -1;
    if (strpbrk(region, "/."))
        return error_set(err, ERR_INVALID, "'%s' is not a region", region);
    if (*region)
        folder = arena_printf(arena, "%.*s/%s", (int)strcspn(folder, "/"), folder, region);
    *out = (struct bundle){ depot->store, arena_printf(arena, "%s/%s", folder, id),
                            .cancel = { is_aborted, abort } };
    return 0;
}

static bool is_claimed(const struct depot *depot, const char *id)
{
    for (const struct claim *claim = depot->claims; claim; claim = claim->next)
        if (text_equal(claim->id, id))
            return true;
    return false;
}

int claim_take(struct claim *claim, struct depot *depot, const char *id, int cancel_fd,
               struct error *err)
{
    WITH_LOCK(&depot->lock);
    while (is_claimed(depot, id)) {
        if (is_aborted(&(struct abort){ cancel_fd }))
            return error_set(err, ERR_CANCELLED, "cancelled");
        deadline_wait(&depot->released, &depot->lock, deadline_in(CANCEL_CHECK_MS));
    }
    *claim = (struct claim){ depot, id };
    LL_PREPEND(depot->claims, claim);
    return 0;
}

void claim_release(struct claim *claim)
{
    struct depot *depot = TAKE(claim->depot);
    if (!depot)
        return;
    WITH_LOCK(&depot->lock);
    LL_DELETE(depot->claims, claim);
    pthread_cond_broadcast(&depot->released);
}

int depot_upload(struct depot *depot, const struct artifact *artifact, bool overwrite,
                 int cancel_fd, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct abort abort = { cancel_fd, artifact->dir };
    struct bundle bundle;
    if (depot_bundle(depot, "", artifact->id, &abort, &arena, &bundle, err) < 0)
        return -1;
    int exists = overwrite ? 0 : bundle_exists(&bundle, err);
    return exists ? MIN(exists, 0) : bundle_upload(&bundle, artifact->dir, overwrite, err);
}

int depot_erase(struct depot *depot, const char *id, int cancel_fd, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct abort abort = { cancel_fd };
    struct bundle bundle;
    if (depot_bundle(depot, "", id, &abort, &arena, &bundle, err) < 0)
        return -1;
    return bundle_erase(&bundle, err);
}
